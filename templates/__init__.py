"""The Jinja templates that lay out every output."""
