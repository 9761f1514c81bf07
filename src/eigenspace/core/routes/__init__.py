"""Four routes to the same principal axes, one to a file."""
