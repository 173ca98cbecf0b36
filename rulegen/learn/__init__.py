"""Growing and pruning trees."""
