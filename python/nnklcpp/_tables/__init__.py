"""Layer 1: the user's arrays and frames as validated columns."""
