"""Learn a decision tree from a table and compile it to Python, SQL and rules."""

from rulegen.errors import RulegenError

__all__ = ["RulegenError"]
