"""HTTP routes, metrics and the live page."""
