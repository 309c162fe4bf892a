"""A running worker's delays, memory and recovery, each beside its target.

    python -m benchmarks.service [--only NAME...] [--keys 1000000] [--seconds 10]

Each part starts a worker of its own, pinned to one core, with six categories and default
settings. Each function's docstring has its method. Set KAFKA_BOOTSTRAP for real Kafka.
"""

from benchmarks.rig import command, report
from benchmarks.service import delay, queries, recovery, scale
from benchmarks.service.subject import Sizes

PARTS = {
    "delay": delay.event_to_estimate,
    "idle": queries.idle,
    "backlog": queries.under_backlog,
    "scale": scale.many_keys,
    "evidence": scale.by_evidence,
    "recovery": recovery.after_kill,
}


def main() -> None:
    parser = command.parser(__doc__, list(PARTS))
    parser.add_argument("--keys", type=int, default=1_000_000, help="in the large states")
    parser.add_argument("--events", type=int, default=4_000_000, help="in the backlog")
    parser.add_argument("--seconds", type=int, default=10, help="of each steady measurement")
    options = parser.parse_args()
    machine = command.begin()
    report.head("what", "measured", "target", "met", "detail")
    for name in options.only:
        for figure in PARTS[name](Sizes(options.keys, options.events, options.seconds)):
            report.row(figure.cells())
    print(f"\n{machine}")


if __name__ == "__main__":
    main()
