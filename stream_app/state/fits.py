"""Stream-wide fits: the learned prior, archetypes and themes.

Each partition gives its evidence, `fit` merges it away from the event path, and every partition
adopts the result. Evidence and fits name the settings they were made under, and are ignored
under any others.
"""

import zlib
from collections.abc import Callable
from typing import Any

import numpy as np

from stream_app.config import Stream
from stream_app.events.distinct import factorize
from stream_app.models import MODELS, archetypes, themes
from stream_app.models.categorical import named
from stream_app.models.columns import Plain
from stream_app.models.model import MOVED, Documents, leading

_RESAMPLED = 0.02  # the share of a sample that must change before it is fitted again
_RECOUNTED = 0.1  # the same for the counts of the average key, since themes are slower to fit
_LISTED = 100  # outcomes in the summary of a theme


def wanted(stream: Stream) -> list[str]:
    turned_on = {
        "prior": MODELS[stream.model].learns(stream),
        "archetypes": stream.archetypes,
        "themes": stream.themes,
    }
    return [name for name, on in turned_on.items() if on]


def settings(stream: Stream, name: str) -> list[Any]:
    """What a fit depends on, besides the events."""
    own: dict[str, list[Any]] = {
        "prior": [stream.open_prior.concentration, stream.open_prior.discount],
        "archetypes": [stream.archetypes],
        "themes": [stream.themes],
    }
    return [len(stream.categories), *own[name]]


def current(stream: Stream, name: str, data: Plain | None) -> bool:
    """Whether this evidence or fit was made under the stream's settings."""
    return bool(data and name in wanted(stream) and data["settings"] == settings(stream, name))


def fit(stream: Stream, name: str, evidence: list[Plain], previous: Plain | None) -> Plain | None:
    """A new fit, or None to keep the previous one. Pure, and slow enough to want a thread."""
    if not evidence or not all(current(stream, name, part) for part in evidence):
        return None
    fitted = _FITS[name](stream, evidence, previous if current(stream, name, previous) else None)
    return None if fitted is None else {"settings": settings(stream, name), **fitted}


def _prior(stream: Stream, evidence: list[Plain], previous: Plain | None) -> Plain | None:
    parameters = MODELS[stream.model].learn(stream, evidence)
    if parameters is None:
        return None
    if previous and np.allclose(previous["parameters"], parameters, rtol=MOVED, atol=1e-9):
        return None
    return {"parameters": parameters}


def _archetypes(stream: Stream, evidence: list[Plain], previous: Plain | None) -> Plain | None:
    assert stream.archetypes
    sample = archetypes.merge(stream, evidence)
    priority = sample["priority"]
    if len(priority) < archetypes.FEWEST_EVENTS:
        return None
    if previous and np.isin(priority, previous["sampled"], invert=True).mean() <= _RESAMPLED:
        return None
    return {"sampled": priority, **archetypes.fit(sample["values"], stream.archetypes)}


def key_hashes(keys: list[str]) -> np.typing.NDArray[np.float64]:
    """The keys with the smallest hashes are the sample for themes."""
    return archetypes.scramble(np.fromiter(map(zlib.crc32, map(str.encode, keys)), np.int64))


def _themes(stream: Stream, evidence: list[Plain], previous: Plain | None) -> Plain | None:
    assert stream.themes
    hashes = np.concatenate([part["hashes"][part["key"]] for part in evidence])
    counts = np.concatenate([part["counts"] for part in evidence])
    spelled = [part["labels"][label] for part in evidence for label in part["label"].tolist()]
    labels, label = factorize(spelled, len(spelled))
    sampled, key = np.unique(hashes, return_inverse=True)
    kept = np.argsort(key, kind="stable")
    kept = kept[key[kept] < min(themes.SAMPLE, leading(np.bincount(key), themes.SAMPLE_CELLS))]
    if not len(kept):
        return None
    documents = Documents(key[kept], label[kept], counts[kept], labels)

    # One number per key stands for its counts, to tell whether the sample has changed.
    marks = np.bincount(documents.key, documents.counts * key_hashes(labels)[documents.label])
    sampled = sampled[: len(marks)]
    if previous:
        _, old, new = np.intersect1d(previous["sampled"], sampled, return_indices=True)
        pairs = np.array([previous["marks"][old], marks[new]]) + 1e-30
        unchanged = (pairs.min(axis=0) / pairs.max(axis=0)).sum()
        if unchanged >= (1 - _RECOUNTED) * max(len(sampled), len(previous["sampled"])):
            return None
    fitted = themes.fit(documents, stream.themes)
    return fitted and {"sampled": sampled, "marks": marks.astype(np.float32), **fitted}


_FITS: dict[str, Callable[[Stream, list[Plain], Plain | None], Plain | None]] = {
    "prior": _prior,
    "archetypes": _archetypes,
    "themes": _themes,
}


def summarize(stream: Stream, fits: dict[str, Plain]) -> Plain:
    """The stream summary's `archetypes` and `themes`: empty lists until there is a fit."""
    summary: Plain = {name: [] for name in wanted(stream) if name != "prior"}
    if found := fits.get("archetypes"):
        tables = (named(stream.categories, found[name]) for name in ("mean", "sd"))
        summary["archetypes"] = [
            {"share": share, "mean": mean, "sd": sd}
            for share, mean, sd in zip(found["share"].tolist(), *tables, strict=True)
        ]
    if found := fits.get("themes"):
        for share, weights in zip(found["share"].tolist(), found["weights"], strict=True):
            mean = weights / weights.sum(dtype=np.float64)
            likeliest = np.argsort(-mean, kind="stable")[:_LISTED].tolist()
            table = {found["labels"][word]: float(mean[word]) for word in likeliest}
            summary["themes"].append({"share": share, "mean": table})
    return summary
