"""The exception behind every refusal."""


class RulegenError(ValueError):
    """Unusable input or a failed check. The message says where, what and how to fix it."""
