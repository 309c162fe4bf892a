"""How each benchmark of running workers begins."""

import argparse
import gc
from collections.abc import Collection

from benchmarks.rig import report
from benchmarks.rig.process import leave_the_core


def parser(
    description: str, names: Collection[str], left_out: Collection[str] = ()
) -> argparse.ArgumentParser:
    made = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    made.add_argument(
        "--only",
        nargs="+",
        choices=names,
        default=[name for name in names if name not in left_out],
        metavar="NAME",
        help=", ".join(names),
    )
    return made


def begin() -> str:
    """Get out of the measured program's way, and describe the machine."""
    leave_the_core()
    gc.disable()  # a collection here would be charged to the program being timed
    return report.machine()
