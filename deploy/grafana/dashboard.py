"""The Grafana dashboard. `python -m deploy.grafana.dashboard` writes its JSON."""

from math import log10
from pathlib import Path

from grafana_foundation_sdk.builders.dashboard import (
    Dashboard,
    DatasourceVariable,
    QueryVariable,
    Row,
)
from grafana_foundation_sdk.cog.builder import Builder
from grafana_foundation_sdk.cog.encoder import JSONEncoder
from grafana_foundation_sdk.models.common import VisibilityMode
from grafana_foundation_sdk.models.dashboard import (
    DashboardCursorSync,
    Panel,
    VariableRefresh,
    VariableSort,
)

from deploy.grafana.panels import SOURCE, bars, histogram, lines, listing, number

OUTPUT = Path(__file__).parent / "dashboards" / "dirichlet-stream.json"

JOB = "job=`${job:raw}`"
STREAM = JOB + ', stream="${stream}"'
# PromQL's raw string needs no escaping, which Grafana does differently from version to version.
# Only a backtick could end it, so a key that holds one is not offered.
KEY = STREAM + ", key=`${key:raw}`"
OFFERED = STREAM + ', key!~"(?s).*`.*"'


def of(name: str, labels: str = STREAM) -> str:
    return f"dirichlet_{name}{{{labels}}}"


def rate(name: str) -> str:
    return f"rate({of(name)}[$__rate_interval])"


OWNED, PARTITIONS = f"sum({of('owned_partitions')})", f"max({of('partitions')})"


def settled(total: str) -> str:
    """While partitions move, a sum of state misses some or holds them twice. Leave a gap."""
    return f"{total} and on () {OWNED} == {PARTITIONS}"


def of_key(name: str, by: str = "category") -> str:
    """Never a sum: for one scrape, a key that has moved can be on two workers."""
    return f"max by ({by}) ({of(name, KEY)})"


def health() -> list[Builder[Panel]]:
    delays = f"sum by (le) ({rate('estimate_delay_seconds_bucket')})"
    return [
        number("Workers ready", "Holding a lease and caught up.", f"sum({of('ready')})"),
        number(
            "Partitions without an owner",
            "Their keys get no answers and no estimates. Brief during a rebalance.",
            f"clamp_min({PARTITIONS} - {OWNED}, 0)",
            red=1,
        ),
        number("Keys", "Over all workers.", settled(f"sum({of('keys')})")).no_value("moving"),
        number("Lag", "Records waiting.", f"sum({of('lag_records')})"),
        number(
            "Checkpoint age",
            "The oldest change that no snapshot covers. Up to five minutes is usual.",
            f"max({of('checkpoint_age_seconds')})",
            "s",
            orange=600,
            red=900,
        ),
        number(
            "Last recovery",
            "From an assignment to serving, on the slowest worker.",
            f"max({of('recovery_seconds')})",
            "s",
        ),
        lines(
            "Throughput",
            "Changes to one key are coalesced, so there are fewer estimates than events.",
            {name: f"sum({rate(name + '_total')})" for name in ("events", "skipped", "estimates")},
            "cps",
        ),
        lines(
            "Lag by stage",
            "Input records not yet routed, and batches not yet folded.",
            {"{{stage}}": f"sum by (stage) ({of('lag_records')})"},
        ),
        lines(
            "Event to estimate",
            "From a record's timestamp until its estimate is published.",
            {f"p{p}": f"histogram_quantile({p / 100}, {delays})" for p in (50, 99)},
            "s",
        ),
    ]


def shares() -> list[Builder[Panel]]:
    mean = of_key("posterior_mean")
    ends = {"95% low": of_key("posterior_lower"), "95% high": of_key("posterior_upper")}
    return [
        listing(
            "Shares now",
            "Posterior means and equal-tailed intervals, for the key's 20 largest shares.",
            {"mean": mean, **ends},
            "percentunit",
        ),
        lines("Shares over time", "Posterior means.", {"{{category}}": mean}, "percentunit").span(
            16
        ),
    ]


def certainty() -> list[Builder[Panel]]:
    width = f"{of('posterior_upper', KEY)} - {of('posterior_lower', KEY)}"
    return [
        lines(
            "Concentration of this key",
            "The prior's weight plus the evidence. It levels off under a half-life.",
            {"{{key}}": of_key("posterior_concentration", "key")},
        ).span(6),
        lines(
            "Widest 95% interval of this key",
            "Halving it takes four times the evidence.",
            {"{{key}}": f"max by (key) ({width})"},
            "percentunit",
        ).span(6),
        histogram(
            "All keys by concentration",
            "How many keys are now at or below each bound, and above the one before.",
            settled(f"sum by (le) ({of('key_concentration_bucket')})"),
        ).span(12),
    ]


def anomalies() -> list[Builder[Panel]]:
    alarms = f"max by (key) ({of('key_drift_alarms')})"
    return [
        lines(
            "Evidence of unfairness",
            "log10 of the largest e-value among all keys. Fair keys rarely reach the bar.",
            {
                "strongest key": f"max({of('fairness_max_log10_e')})",
                "this key": of_key("fairness_log10_e", "key"),
                "bar: 20 × keys": settled(f"log10(20 * (sum({of('keys')}) > 0))"),
            },
        ).span(12),
        listing(
            "Flagged keys",
            "Busiest and watched keys whose own e-value is 20 or more. Some fair keys get here by "
            "chance; `flagged` in the stream's summary corrects for that and covers all keys.",
            {"log10 e-value": f"max by (key) ({of('fairness_log10_e')}) >= {log10(20):.6f}"},
        ).span(12),
        lines(
            "Drift alarms",
            "In the last ten minutes, over all keys. Chance gives up to one in a million events.",
            {"alarms": f"round(sum(increase({of('drift_alarms_total')}[10m])))"},
        ).span(12),
        listing(
            "Drift alarms by key",
            "All that each of the busiest and watched keys has ever raised.",
            {"alarms": alarms},
        ).span(12),
    ]


def rejections() -> list[Builder[Panel]]:
    rejected = f"sum({rate('dead_letters_total')})"
    in_range = f"round(sum by (reason) (increase({of('dead_letters_total')}[$__range])))"
    return [
        lines(
            "Share of records rejected",
            "Skipped records are left out.",
            {"rejected": f"{rejected} / ({rejected} + sum({rate('events_total')}))"},
            "percentunit",
        ),
        lines(
            "Dead letters by reason",
            "Each is on the dead-letters topic, with a `detail` header that names the field.",
            {"{{reason}}": f"sum by (reason) ({rate('dead_letters_total')}) > 0"},
            "cps",
        )
        .show_points(VisibilityMode.AUTO)
        .no_value("none"),
        bars("Dead letters in this period", "By reason.", f"{in_range} > 0", "reason").no_value(
            "none"
        ),
    ]


def variable(name: str, series: str, about: str) -> QueryVariable:
    return (
        QueryVariable(name)
        .description(about)
        .datasource(SOURCE)
        .query(f"label_values({series}, {name})")
        .refresh(VariableRefresh.ON_TIME_RANGE_CHANGED)
        .sort(VariableSort.NATURAL_ASC)
        .allow_custom_value(False)
    )


def render() -> str:
    board = (
        Dashboard("dirichlet-stream")
        .uid("dirichlet-stream")
        .time("now-15m", "now")
        .refresh("10s")
        .tooltip(DashboardCursorSync.CROSSHAIR)
        .with_variable(DatasourceVariable("datasource").label("source").type("prometheus"))
        .with_variable(variable("job", "dirichlet_partitions", "The workers of one id."))
        .with_variable(variable("stream", of("partitions", JOB), "One of their streams."))
        .with_variable(
            variable("key", of("posterior_concentration", OFFERED), "Busiest and watched keys.")
        )
    )
    questions = {
        "Is it healthy and keeping up?": health(),
        "What are the shares for this key?": shares(),
        "How sure are we?": certainty(),
        "What is flagged or drifting?": anomalies(),
        "What is being rejected, and why?": rejections(),
    }
    for question, panels in questions.items():
        board.with_row(Row(question))
        for panel in panels:
            board.with_panel(panel)
    built = board.build()
    for identifier, part in enumerate(built.panels or [], 1):
        part.id_val = identifier
    return JSONEncoder(sort_keys=True, indent=2).encode(built) + "\n"


if __name__ == "__main__":
    OUTPUT.write_text(render(), encoding="utf-8")
