"""A running worker's delays, memory and recovery, each beside its target."""
