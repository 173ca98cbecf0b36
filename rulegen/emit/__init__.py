"""The representation to text: logic in Python, layout in the templates."""
