"""Layer 5: the driver, the measures that it estimates, and their intervals."""
