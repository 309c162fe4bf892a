"""This product beside plain Faust, Quix Streams and hand-batched Bytewax.

    python -m benchmarks.peers [--events 4000000] [--runs 3] [--only NAME...] [--plot FILE.svg]
    python -m benchmarks.peers --only dirichlet-stream --profiler "py-spy record -o out.svg --"

The job: JSON events like {"die":"die-123","face":4}, over 100,000 keys with Zipf's law (exponent
1), in 16 partitions of zstd batches, become each key's posterior mean on an output topic. Records
are keyed and partitioned by die, which spares the peers a repartition. The product makes no use
of that, and runs with its defaults. Slow peers get a shorter backlog of the same kind.

The clock is the same for all. A contender starts, pinned to one core, and answers one event in
every partition, so start-up and the group join are behind it. It is then frozen while the backlog
is written, so it can do nothing early. The clock runs from its waking until a reader has received
its last new count from the output topic. Every key's last record must then match an independent
tally. Contenders take turns, and the table has medians. Memory is the peak resident size.

The reader and the embedded broker stay off the measured core. Set KAFKA_BOOTSTRAP for real Kafka,
and keep that off the last core yourself. Peers are installed on first use, under ~/.cache.
"""

import functools
import shlex
import sys
from pathlib import Path
from statistics import median

from benchmarks.peers.contenders import PEERS, PLAIN, PRODUCT
from benchmarks.peers.plot import bar_chart
from benchmarks.rig import command, report
from benchmarks.rig.race import Result, product, race
from benchmarks.rig.traffic import TooLarge, Traffic, backlog


def measure(names: list[str], events: int, runs: int, profiler: str) -> dict[str, list[Result]]:
    load_of = functools.cache(backlog)
    starts = {
        name: PEERS[name].install() if name in PEERS else product(profiler=shlex.split(profiler))
        for name in names
    }
    results: dict[str, list[Result]] = {name: [] for name in names}
    for run in range(runs):
        for name, start in starts.items():
            traffic = Traffic(events // (PEERS[name].fewer if name in PEERS else 1), keyed=True)
            results[name].append(result := race(start, traffic, load_of(traffic)))
            print(f"run {run + 1}, {name}: {result.rate:,.0f} events/s", file=sys.stderr)
    return results


def tabulate(results: dict[str, list[Result]], rates: dict[str, float]) -> None:
    fastest = max((rate for name, rate in rates.items() if name != PRODUCT), default=None)
    report.head(
        *("contender", "events", "events/s", "slowest to fastest run", "core busy", "peak memory"),
        *("× fastest peer", "× plain Faust"),
    )
    for name, rate in rates.items():
        runs = results[name]
        report.row(
            [
                label(name),
                f"{runs[0].events:,}",
                f"{rate:,.0f}",
                f"{min(r.rate for r in runs):,.0f} to {max(r.rate for r in runs):,.0f}",
                f"{median(r.cpu_seconds / r.seconds for r in runs):.0%}",
                report.megabytes(median(r.peak_bytes for r in runs)),
                *(f"{rate / other:,.2f}" if other else "" for other in (fastest, rates.get(PLAIN))),
            ]
        )


def label(name: str) -> str:
    return PEERS[name].label if name in PEERS else name


def main() -> None:
    parser = command.parser(__doc__, [PRODUCT, *PEERS])
    parser.add_argument("--events", type=int, default=4_000_000)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--plot", type=Path, metavar="FILE.svg")
    parser.add_argument("--profiler", default="", help="a command to put before the worker's")
    options = parser.parse_args()
    machine = command.begin()
    try:
        results = measure(options.only, options.events, options.runs, options.profiler)
    except TooLarge as error:
        raise SystemExit(f"Too many events: {error}.") from None
    medians = {name: median(run.rate for run in runs) for name, runs in results.items()}
    rates = dict(sorted(medians.items(), key=lambda item: -item[1]))
    tabulate(results, rates)
    print(f"\nMedian of {options.runs}, every output checked. {machine}")
    if options.plot:
        options.plot.write_text(bar_chart({label(n): r for n, r in rates.items()}, PRODUCT))


if __name__ == "__main__":
    main()
