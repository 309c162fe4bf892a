"""Failures that come from the cluster."""


class BrokerError(Exception):
    """Kafka cannot be reached, or refused something."""


class Unanswered(BrokerError):
    """The broker that was asked has failed, or could not answer just now. Ask again."""


class OutOfRange(BrokerError):
    """A partition does not hold the offset that was asked for."""

    def __init__(self, topic: str, partition: int, offset: int) -> None:
        super().__init__(f"partition {partition} of {topic} does not hold offset {offset}")
        self.topic, self.partition, self.offset = topic, partition, offset
