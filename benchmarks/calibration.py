"""Do the statistics keep their word? Simulates streams whose truth is known.

    python -m benchmarks.calibration

Prints a Markdown table and exits 1 if a figure misses its target. Every run is seeded.
"""

import sys
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from stream_app.config import read_stream
from stream_app.events.batch import Batch
from stream_app.state.posteriors import Posteriors

FACES = list("123456")
DICE = {"categories": FACES, "outcome": "face"}
LOADED = [0.14] * 5 + [0.3]


class Figure(NamedTuple):
    what: str
    measured: str
    target: str
    met: bool


def stream(**settings) -> Posteriors:
    return Posteriors(read_stream("calibration", settings))


def feed(posteriors, events, labels=FACES) -> list[str]:
    """Fold (keys, events) outcomes or (keys, events, categories) values, and name the keys."""
    keys, each = events.shape[:2]
    names = [str(key) for key in range(keys)]
    flat = events.reshape(keys * each, *events.shape[2:])
    observed = {"outcome": flat} if flat.ndim == 1 else {"values": flat.astype(float)}
    order = np.arange(len(flat))
    posteriors.fold(Batch(names, labels, order, order // each, order, **observed), 1)
    return names


def coverage(rng) -> Iterator[Figure]:
    def covered(what, posteriors, names, truth):
        ends = np.array([list(p["interval"].values()) for p in posteriors.posteriors(names)])
        share = ((ends[..., 0] <= truth) & (truth <= ends[..., 1])).mean()
        return Figure(
            f"95% intervals cover: {what}", f"{share:.1%}", "94–96%", 0.94 <= share <= 0.96
        )

    for throws in (10, 1000):
        dice, truth = stream(**DICE), rng.dirichlet(np.ones(6), 4000)
        names = feed(dice, rng.multinomial(throws, truth)[:, None])
        yield covered(f"dice drawn from the prior, {throws:,} throws", dice, names, truth)

    shape = (4000, 250)
    populations = {
        "Dirichlet(3, 1, 1) allocations": (
            lambda: rng.dirichlet([3, 1, 1], shape),
            [0.6, 0.2, 0.2],
        ),
        "five whole points, with zeros": (
            lambda: rng.multinomial(5, [0.6, 0.3, 0.1], shape),
            [0.6, 0.3, 0.1],
        ),
        "two kinds of allocation": (
            lambda: np.where(
                rng.random((*shape, 1)) < 0.5,
                rng.dirichlet([16, 2, 2], shape),
                rng.dirichlet([2, 16, 2], shape),
            ),
            [0.45, 0.45, 0.1],
        ),
    }
    for what, (draw, truth) in populations.items():
        players = stream(model="allocation", categories=FACES[:3])
        for _ in range(4):
            names = feed(players, draw(), FACES[:3])
        yield covered(f"{what}, 1,000 events", players, names, np.array(truth))


def fairness(rng, dice=2000, throws=2000) -> Iterator[Figure]:
    watched, ever = stream(**DICE, expected="uniform"), set()
    for _ in range(throws):
        feed(watched, rng.integers(6, size=(dice, 1)))
        flagged = watched.gauges(0).flagged
        ever.update(key for _, key in watched.rank("evidence", flagged))
    share = len(ever) / dice
    what = f"Fair dice ever flagged, looking after each of {throws:,} throws"
    yield Figure(what, f"{share:.1%}", "at most 5%", share <= 0.05)

    crowd = stream(**DICE, expected="uniform")
    shares = np.array([LOADED] * 100 + [[1 / 6] * 6] * 100_000)
    feed(crowd, rng.multinomial(1000, shares)[:, None])
    listed = np.array(crowd.summary()["flagged"], int)
    false = int((listed >= 100).sum())
    yield Figure(
        "Fair dice in `flagged`, among 100,000 fair and 100 loaded",
        f"{false} of {len(listed)}",
        "at most 5%",
        false <= 0.05 * len(listed) and len(listed) > 0,
    )


def drift(rng, dice=2000) -> Iterator[Figure]:
    for before, target in ((2000, 400), (500, None)):
        watched = stream(**DICE, drift=True)
        names = feed(watched, rng.integers(6, size=(dice, before)))
        quiet = np.array([not p["drift"]["alarms"] for p in watched.posteriors(names)])
        delay = np.full(dice, np.inf)
        for _ in range(8):
            feed(watched, rng.choice(6, (dice, 250), p=LOADED))
            found = [(p["drift"]["last_n"] or np.inf) - before for p in watched.posteriors(names)]
            delay = np.minimum(delay, found)
        median = np.median(delay[quiet])
        yield Figure(
            f"Median events to detect a face going from 1/6 to 0.3, after {before:,} fair throws",
            f"{median:.0f}",
            f"under {target}" if target else "",
            target is None or median < target,
        )
    steady = stream(**DICE, drift=True)
    for _ in range(20):
        feed(steady, rng.integers(6, size=(200, 5000)))
    alarms = steady.take_alarms()
    yield Figure(
        "Drift alarms in 20 million fair throws", str(alarms), "about 20 or fewer", alarms <= 30
    )


def restaurant(rng, keys, events, concentration, discount):
    """Pitman-Yor sequences, as (keys, events) outcomes numbered in order of appearance."""
    counts, kinds = np.zeros((keys, events + 1)), np.zeros(keys, int)
    outcomes, rows = np.zeros((keys, events), int), np.arange(keys)
    for event in range(events):
        reach = np.maximum(counts[:, : kinds.max() + 1] - discount, 0).cumsum(axis=1)
        point = rng.random((keys, 1)) * (event + concentration)
        outcomes[:, event] = chosen = np.minimum((reach <= point).sum(axis=1), kinds)
        counts[rows, chosen] += 1
        kinds += chosen == kinds
    return outcomes


def novelty(rng, keys=1000, events=300) -> Iterator[Figure]:
    labels = [str(label) for label in range(events)]
    for concentration, discount in ((5, 0), (2, 0.5)):
        outcomes = restaurant(rng, keys, events, concentration, discount)
        words, known = stream(model="open", outcome="word"), events * 2 // 3
        names = feed(words, outcomes[:, :known], labels)
        words.refit()
        predicted = 0.0
        for event in range(known, events):
            predicted += sum(p["unseen"] for p in words.posteriors(names))
            feed(words, outcomes[:, event : event + 1], labels)
        ratio = predicted / (outcomes.max(axis=1) - outcomes[:, :known].max(axis=1)).sum()
        what = f"Predicted over actual new outcomes, θ = {concentration} and d = {discount}"
        yield Figure(what, f"{ratio:.3f}", "0.95–1.05", abs(ratio - 1) <= 0.05)


def builds(rng, kinds, budget=None, events=2000):
    """One kind is Dirichlet(3, 1, 1). Each of several favours its own category."""
    alpha = np.array([[3.0, 1, 1]]) if kinds == 1 else 3 + 21 * np.eye(kinds)
    shares = np.concatenate([rng.dirichlet(a, events // kinds) for a in alpha])
    return shares if budget is None else rng.multinomial(budget, shares)


def archetypes(rng, runs=10) -> Iterator[Figure]:
    for kinds in (1, 3, 6):
        for budget in (None, 10, 30):
            right = 0
            for _ in range(runs):
                values = builds(rng, kinds, budget)
                categories = FACES[: values.shape[1]]
                players = stream(model="allocation", categories=categories, archetypes=True)
                feed(players, values[None], categories)
                players.refit()
                right += len(players.summary()["archetypes"]) == kinds
            spent = f"{budget} whole points" if budget else "any shares"
            what = f"Archetypes counted right: {kinds}, {spent}"
            yield Figure(what, f"{right} of {runs}", "all", right == runs)


def main() -> int:
    print("| what | measured | target |\n|---|---|---|")
    missed = 0
    for check in (coverage, fairness, drift, novelty, archetypes):
        for what, measured, target, met in check(np.random.default_rng(0)):
            print(f"| {what} | {measured}{'' if met else ' (missed)'} | {target} |", flush=True)
            missed += not met
    return min(missed, 1)


if __name__ == "__main__":
    sys.exit(main())
