"""A game whose true values are known, so that the estimates can be seen closing in on them."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

CONFIG = Path(__file__).with_name("demo.toml")
TICK = 0.05  # seconds
STATS = ("strength", "stamina", "speed")
# The Dirichlet that each class's players draw their shares from.
CLASSES = {"warrior": (3, 1, 1), "guardian": (8, 60, 8), "scout": (8, 8, 60)}

_FAIR = (1 / 6,) * 6
_LOADED = (0.14, 0.14, 0.14, 0.14, 0.14, 0.3)
_SWAP_AFTER = 2000  # throws, after which the die called `swapped` is a loaded one
_THROWS, _PLAYERS, _DROPS = 5, 1, 2  # per key and tick
_DUNGEONS = {"crypt": 1.9, "swamp": 1.4}  # Zipf exponents: the swamp keeps surprising
_MAKES = ("rusty", "iron", "silver", "elven", "cursed", "ancient")
_KINDS = ("dagger", "helmet", "potion", "ring", "scroll", "shield", "staff")


class Game:
    def __init__(self, seed: int = 0) -> None:
        self._random = np.random.default_rng(seed)
        self._ticks = 0

    @property
    def dice(self) -> dict[str, tuple[float, ...]]:
        """Each die's true shares, as they are now."""
        swapped = _LOADED if self._ticks * _THROWS > _SWAP_AFTER else _FAIR
        return {"red": _FAIR, "green": _FAIR, "blue": _FAIR, "loaded": _LOADED, "swapped": swapped}

    def tick(self) -> Iterator[tuple[str, dict[str, Any]]]:
        """The next events, each with its topic."""
        random = self._random
        self._ticks += 1
        for die, shares in self.dice.items():
            for face in random.choice(6, _THROWS, p=shares).tolist():
                yield "rolls", {"die": die, "face": face + 1}
        if self._ticks % 200 == 0:
            yield "rolls", {"die": "red", "face": "off the table"}  # a dead letter
        for name, alpha in CLASSES.items():
            for points in (100 * random.dirichlet(alpha, _PLAYERS)).tolist():
                yield "characters", {"class": name, "stats": dict(zip(STATS, points, strict=True))}
        for dungeon, exponent in _DUNGEONS.items():
            for rank in random.zipf(exponent, _DROPS).tolist():
                yield "drops", {"dungeon": dungeon, "item": _item(rank - 1)}


def _item(rank: int) -> str:
    rest, kind = divmod(rank, len(_KINDS))
    bonus, make = divmod(rest, len(_MAKES))
    return f"{_MAKES[make]} {_KINDS[kind]}" + (f" +{bonus}" if bonus else "")
