"""Models trained elsewhere, turned into the one representation."""
