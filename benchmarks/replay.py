"""`replay` against a River `Multinomial` per key, on the same file in the same run.

pip install river
python -m benchmarks.replay [EVENTS]
"""

import contextlib
import json
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.formats import dice_events

CONFIG = '[streams.dice]\nkey = "die"\noutcome = "face"\ncategories = [1, 2, 3, 4, 5, 6]\n'
RIVER = """
import collections, json, sys
from river import proba
dice = collections.defaultdict(proba.Multinomial)
for line in open(sys.argv[1], "rb"):
    roll = json.loads(line)
    dice[roll["die"]].update(roll["face"])
print(json.dumps({"n": sum(die.n_samples for die in dice.values())}))
"""


def cpu_seconds(command, rounds=3):
    """The least CPU time that the command took, and the last line that it printed."""
    times = []
    for _ in range(rounds):
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        output = subprocess.run(command, capture_output=True, check=True).stdout
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        times.append(after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime)
    return min(times), json.loads(output.splitlines()[-1])


def main():
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 4_000_000
    rolls = dice_events(count)
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        Path("dice.toml").write_text(CONFIG)
        Path("one.jsonl").write_text(json.dumps(rolls[0]))
        Path("all.jsonl").write_text("".join(json.dumps(roll) + "\n" for roll in rolls))
        for name, row in [("all.csv", "{die},{face}\n"), ("quoted.csv", '"{die}",{face}\n')]:
            Path(name).write_text("die,face\n" + "".join(map(row.format_map, rolls)))
        replay = [sys.executable, "-m", "stream_app", "replay", "--config", "dice.toml"]
        rates = {}
        print("| | start, s | events/s after the start | against River |\n|---|--:|--:|--:|")
        for name, command, file in [
            ("River", [sys.executable, "-c", RIVER], "all.jsonl"),
            ("JSON Lines", [*replay, "--summary"], "all.jsonl"),
            ("CSV", [*replay, "--summary"], "all.csv"),
            ("CSV, quoted", [*replay, "--summary"], "quoted.csv"),
            ("JSON Lines, printing every posterior", replay, "all.jsonl"),
        ]:
            start, _ = cpu_seconds([*command, "one.jsonl"])
            whole, answer = cpu_seconds([*command, file])
            assert "key" in answer or answer["n"] == count
            rates[name] = rate = count / (whole - start)
            print(f"| {name} | {start:.2f} | {rate:,.0f} | {rate / rates['River']:.1f} |")


if __name__ == "__main__":
    main()
