"""The demo's terminal table: estimates beside the truth."""

from collections.abc import Iterator, Mapping

from rich import box
from rich.table import Table

from stream_app.demo.game import CLASSES, STATS, Game
from stream_app.state.answers import Posterior

Tables = Mapping[str, Mapping[str, Posterior]]


def board(game: Game, tables: Tables) -> Table:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True, show_edge=False)
    for heading in ("stream", "key", "n", "share of", "true", "mean", "95% interval", ""):
        table.add_column(heading, justify="right" if heading == "n" else "left", no_wrap=True)
    for row in _rows(game, tables):
        table.add_row(*row)
    return table


def _rows(game: Game, tables: Tables) -> Iterator[tuple[str, ...]]:
    for die, shares in game.dice.items():
        posterior = tables["dice"][die]
        notes = ["[red]unfair[/]"] * posterior["fairness"]["flagged"]
        notes += ["[yellow]drifted[/]"] * bool(posterior["drift"]["alarms"])
        yield *_share(posterior, "6", shares[5]), " ".join(notes)
    for name, alpha in CLASSES.items():
        posterior = tables["players"][name]
        population = posterior.get("population")
        fit = ", ".join(f"{a:.2g}" for a in population["alpha"].values()) if population else ""
        largest = alpha.index(max(alpha))
        yield *_share(posterior, STATS[largest], max(alpha) / sum(alpha)), fit and f"α {fit}"
    for dungeon in sorted(tables["loot"]):
        posterior = tables["loot"][dungeon]
        yield "loot", dungeon, f"{posterior['n']:,}", "new items", "", f"{posterior['unseen']:.3f}"


def _share(posterior: Posterior, category: str, truth: float) -> tuple[str, ...]:
    low, high = posterior["interval"][category]
    return (
        posterior["stream"],
        posterior["key"],
        f"{posterior['n']:,}",
        category,
        f"{truth:.3f}",
        f"[bold]{posterior['mean'][category]:.3f}[/]",
        f"[{'green' if low <= truth <= high else 'yellow'}]{low:.3f} to {high:.3f}[/]",
    )
