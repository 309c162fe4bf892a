"""What the benchmarks of running workers share: traffic, the clock, the check and the report."""
