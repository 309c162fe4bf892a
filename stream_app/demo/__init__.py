"""The embedded broker, and generators of events with known answers."""
