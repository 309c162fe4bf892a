"""Talking to Kafka: topics, raw fetches and writes, and group membership."""
