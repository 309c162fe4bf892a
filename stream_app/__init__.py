"""Exact Dirichlet posteriors per key, from Kafka events."""
