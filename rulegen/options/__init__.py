"""Options, declared once for Python and the command line."""
