"""Faults under load, with three workers: `python -m benchmarks.soak`.

It passes only if every worker's answers and every key's last estimate equal an independent tally,
and no answer on the way was older than one before it. It uses `KAFKA_BOOTSTRAP` if that is set,
and there takes the broker away only if `KAFKA_STOP` and `KAFKA_START` say how.
"""

import random
import tempfile
import time
from collections import Counter
from pathlib import Path

import click

from tests.harness.broker import open_broker
from tests.harness.service import Service
from tests.harness.storm import FAULTS, Storm


@click.command()
@click.option("--faults", default=100, show_default=True)
@click.option("--events", default=10_000_000, show_default=True)
@click.option("--keys", default=20_000, show_default=True)
@click.option("--outage", default=70, show_default=True, help="Seconds; past every timeout.")
@click.option("--seed", default=0, show_default=True)
def main(faults, events, keys, outage, seed):
    folder = Path(tempfile.mkdtemp(prefix="soak-"))
    print(f"Workers' logs are in {folder}")
    began = time.monotonic()
    with open_broker() as broker, Service(broker, folder) as service:
        plan = random.Random(seed).choices(FAULTS, k=faults)
        if broker.can_go_away:
            plan[faults // 2] = "outage"
        storm = Storm(service, workers=3, keys=keys, seed=seed, outage=outage)
        for done, fault in enumerate(storm.run(plan, events // faults), 1):
            print(f"{done:4} {fault:18}{storm.dice.n:12,} events", flush=True)
        print(
            f"{storm.dice.n:,} events, none lost and none doubled; {storm.answers_watched:,} "
            f"answers watched, none older than the last; {time.monotonic() - began:.0f} s.\n"
            f"Faults: {dict(Counter(plan))}"
        )


if __name__ == "__main__":
    main()
