"""The worker's log: one line per real event, as text or JSON, on standard error."""

import logging
import warnings
from datetime import UTC, datetime

import orjson

from stream_app.config import Logging


class _Json(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
        }
        if record.exc_info:
            line["traceback"] = self.formatException(record.exc_info)
        return orjson.dumps(line).decode()


def configure(settings: Logging) -> None:
    handler = logging.StreamHandler()
    text = logging.Formatter("%(asctime)s %(levelname)s %(message)s")
    handler.setFormatter(_Json() if settings.format == "json" else text)
    logging.basicConfig(handlers=[handler], level=logging.ERROR, force=True)
    logging.getLogger("stream_app").setLevel(settings.level.upper())
    # A fit that stops short of converging is still used, and the next one replaces it.
    warnings.filterwarnings("ignore", module="sklearn")
    # These log every retry and every malformed request. Their own debug level is never used:
    # it prints requests, credentials included.
    for library in ("aiokafka", "aiohttp", "faust", "mode"):
        verbose = settings.level == "debug" and library != "aiohttp"
        logging.getLogger(library).setLevel(logging.INFO if verbose else logging.CRITICAL)
