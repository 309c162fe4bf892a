"""Fits what all keys share, such as a learned prior. The owner of partition 0 does it for all."""

import asyncio
import contextlib
import logging
import time
from typing import Any

from stream_app.config import Stream
from stream_app.serve.cluster import Cluster
from stream_app.serve.holding import Holding, Moving
from stream_app.serve.questions import Evidence, Standing
from stream_app.state import fits
from stream_app.state.queries import QueryError
from stream_app.state.records import Fit
from stream_app.worker.context import Context

logger = logging.getLogger(__name__)

_BACKLOG_PAUSE = 30  # seconds
_REST = 10  # times a fit's own processor time, so that fits never crowd out events


async def keep_fitting(context: Context, holding: Holding, cluster: Cluster, name: str) -> None:
    fitted_at = None
    while True:
        for _ in range(_BACKLOG_PAUSE):
            await asyncio.sleep(1)
            if not holding.backlog:
                break
        # Either error means that workers or settings are changing; the next turn tries again.
        with contextlib.suppress(Moving, QueryError):
            standing = await cluster.ask_all(holding, Standing(name))
            versions = [version for version, _ in standing]
            if versions == fitted_at:
                continue
            evidence = await cluster.ask_all(holding, Evidence(name))
            posteriors = holding.partition(0).posteriors
            previous = posteriors.fits.get(name)
            data, cost = await asyncio.to_thread(_fit, posteriors.stream, name, evidence, previous)
            if data is None and len({serial for _, serial in standing}) > 1:
                data = previous  # the worker that announced it died before it had told all
            if data is not None and holding.serving:
                await context.announce(Fit(name, time.time_ns(), data), range(holding.size))
            fitted_at = versions
            await asyncio.sleep(min(_REST * cost, 60))


def _fit(stream: Stream, name: str, evidence: list[Any], previous: Any) -> tuple[Any, float]:
    began = time.thread_time()
    try:
        return fits.fit(stream, name, evidence, previous), time.thread_time() - began
    except Exception:  # counting goes on with the fit it has
        logger.exception("%s: fitting the %s failed", stream.name, name)
        return None, float("inf")
