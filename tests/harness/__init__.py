"""Real worker processes on a real protocol: the embedded broker, or `KAFKA_BOOTSTRAP`."""
