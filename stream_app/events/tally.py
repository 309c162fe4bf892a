"""Adds up the fates of a file's events, for a report of a few lines however many are rejected."""

from collections import Counter
from collections.abc import Sequence

from stream_app.events.batch import Decoded


class Tally:
    def __init__(self) -> None:
        self.received = 0
        self.skipped = 0
        self.reasons: Counter[str] = Counter()
        self._first: dict[str, str] = {}

    @property
    def rejected(self) -> int:
        return self.reasons.total()

    @property
    def counted(self) -> int:
        return self.received - self.skipped - self.rejected

    def add(self, decoded: Decoded, lines: Sequence[int]) -> None:
        self.received += len(lines)
        self.skipped += decoded.skipped
        self.reasons.update([reject.reason for reject in decoded.rejects])
        for reason in self.reasons.keys() - self._first.keys():
            first = next(reject for reject in decoded.rejects if reject.reason == reason)
            self._first[reason] = f"first on line {lines[first.record]}: {first.detail}"

    def report(self) -> str:
        totals = (
            f"Events: {self.received:,} read, {self.counted:,} counted, "
            f"{self.rejected:,} rejected, {self.skipped:,} skipped."
        )
        reasons = (f"  {why}: {n:,}, {self._first[why]}" for why, n in self.reasons.most_common())
        return "\n".join([totals, *reasons])
