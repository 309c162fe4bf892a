"""The configuration file, read into frozen and validated settings."""

from stream_app.config.file import Config, Topics, load, read_config
from stream_app.config.reading import ConfigError, as_text
from stream_app.config.service import Http, Kafka, Logging, Metrics
from stream_app.config.stream import LISTED_OUTCOMES, MAX_CATEGORIES, OpenPrior, Stream, read_stream

__all__ = [
    "LISTED_OUTCOMES",
    "MAX_CATEGORIES",
    "Config",
    "ConfigError",
    "Http",
    "Kafka",
    "Logging",
    "Metrics",
    "OpenPrior",
    "Stream",
    "Topics",
    "as_text",
    "load",
    "read_config",
    "read_stream",
]
