"""The worker's throughput, through Kafka, on inputs and settings that it was not tuned to.

    python -m benchmarks.wide [--events 1000000] [--runs 3] [--only ROW...] [--profiler COMMAND]

The plain case is JSON dice over 100,000 Zipf keys, with no record key, in 16 partitions of large
zstd batches. A row changes one thing, and is divided by a plain run of as many events. The clock
is that of `benchmarks.rig.race`. Every key's `n` is checked, and its count in each category too
where the prior is flat and nothing fades. `10m-keys` runs only when named.
"""

import functools
import shlex
import sys
from dataclasses import dataclass, replace

from benchmarks.rig import command, report
from benchmarks.rig.race import Result, product, race
from benchmarks.rig.stage import DICE
from benchmarks.rig.traffic import CODECS, TooLarge, Traffic, backlog
from tests.harness.broker import REAL

ALLOCATION = 'model = "allocation"\nkey = "die"\nvalues = "points"\ncategories = ["a", "b", "c"]'
OPEN = 'model = "open"\nkey = "die"\noutcome = "face"'
EVERYTHING = f'{DICE}\nhalf_life = "1h"\nprior = "learn"\nexpected = "uniform"\ndrift = true'
_EMBEDDED_KEYS = 5_000_000
_IMPORT_SECONDS = 4  # the first fit imports scikit-learn, which is start-up


@dataclass(frozen=True)
class Case:
    traffic: Traffic  # of each stream
    settings: str = DICE
    streams: int = 1
    by_category: bool = True
    settle: float = 0
    beside: str = ""  # the row that it is divided by, if not a plain one of its size


def cases(events: int) -> dict[str, Case]:
    plain = Traffic(events)

    def case(settings: str = DICE, **traffic) -> Case:
        return Case(replace(plain, **traffic), settings)

    def model(settings: str, settle: float = 0, **traffic) -> Case:
        return replace(case(settings, **traffic), by_category=False, settle=settle)

    def categories(count: int, **traffic) -> Case:
        settings = f'key = "die"\noutcome = "face"\ncategories = {list(range(1, count + 1))}'
        return case(settings, categories=count, **traffic)

    return {
        "plain": case(),
        "allocation": model(ALLOCATION, shape="allocation"),
        "open": model(OPEN),
        "all-analyses": model(EVERYTHING),
        "archetypes": model(
            f"{ALLOCATION}\narchetypes = true", _IMPORT_SECONDS, shape="allocation"
        ),
        "themes": replace(case(f"{DICE}\nthemes = 3"), settle=_IMPORT_SECONDS),
        "ttl": case(f'{DICE}\nttl = "1h"'),
        "time-field": case(f'{DICE}\ntime = "at"', shape="timed"),
        "record-key": case(DICE.removeprefix('key = "die"\n'), keyed=True),
        "2-categories": categories(2),
        "1k-keys": case(keys=1000),
        "1k-categories": replace(categories(1000, keys=1000), beside="1k-keys"),
        "10-keys": case(keys=10),
        "10x-keys": case(keys=10 * plain.keys),
        "10m-keys": case(events=10**7, keys=10**7, spread="each", partitions=64),
        "uniform": case(spread="uniform"),
        "hot-key": case(spread="hot"),
        "30-unused-fields": case(shape="wide"),
        "one-record-batches": case(events=events // 20, batch=1, codec="none"),
        **{f"codec-{codec}": case(codec=codec) for codec in CODECS if codec != plain.codec},
        "1-partition": case(events=events // 2, partitions=1),
        "64-partitions": case(partitions=64),
        "20-streams": replace(case(events=events // 20, keys=plain.keys // 20), streams=20),
        **{f"bad-{percent}": case(bad=percent / 100) for percent in (1, 10, 50)},
        "10x-events": replace(case(events=10 * events, partitions=64), beside="64-partitions"),
    }


def baseline(case: Case, table: dict[str, Case], events: int) -> Case:
    if case.beside:
        return table[case.beside]
    plain = Traffic(case.streams * case.traffic.events)
    if plain.events > events:  # more than 16 partitions may hold
        plain = replace(plain, partitions=case.traffic.partitions)
    return Case(plain)


def measure(wanted: list[Case], runs: int, profiler: str) -> dict[Case, Result]:
    """Each case's fastest run. They take turns, since a busy neighbour slows a whole spell."""
    load_of = functools.lru_cache(4)(backlog)
    results: dict[Case, list[Result]] = {}
    for case in wanted * runs:
        try:
            if not REAL and min(case.traffic.keys, case.traffic.events) > _EMBEDDED_KEYS:
                raise TooLarge("its snapshots outgrow the embedded broker; set KAFKA_BOOTSTRAP")
            result = race(
                product(case.settings, shlex.split(profiler)),
                case.traffic,
                load_of(case.traffic),
                streams=case.streams,
                by_category=case.by_category,
                settle=case.settle,
            )
        except TooLarge as error:
            print(f"skipped: {error}", file=sys.stderr)
        else:
            results.setdefault(case, []).append(result)
    return {case: min(own, key=lambda run: run.seconds) for case, own in results.items()}


def main() -> None:
    parser = command.parser(__doc__, list(cases(0)), left_out=["10m-keys"])
    parser.add_argument("--events", type=int, default=1_000_000)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--profiler", default="", help="a command to put before the worker's")
    options = parser.parse_args()
    machine, table = command.begin(), cases(options.events)
    # A row's own run comes after its baseline, so that a profile is of it.
    pairs = {n: (baseline(table[n], table, options.events), table[n]) for n in options.only}
    wanted = list(dict.fromkeys(case for pair in pairs.values() for case in pair))
    results = measure(wanted, options.runs, options.profiler)

    report.head("row", "good events", "events/s", "ratio", "to", "peak memory")
    for name, (other, case) in pairs.items():
        if other not in results or case not in results:
            report.row([name, "skipped", *[""] * 4])
            continue
        result = results[case]
        report.row(
            [
                name,
                f"{result.events:,}",
                f"{result.rate:,.0f}",
                f"{result.rate / results[other].rate:.2f}",
                case.beside or "plain",
                report.megabytes(result.peak_bytes),
            ]
        )
    print(f"\nFastest of {options.runs}, every output checked. {machine}")


if __name__ == "__main__":
    main()
