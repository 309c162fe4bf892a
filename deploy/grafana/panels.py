"""The kinds of panel that the dashboard is made of."""

from grafana_foundation_sdk.builders import bargauge, prometheus, stat, table, timeseries
from grafana_foundation_sdk.builders import common as options
from grafana_foundation_sdk.builders.dashboard import FieldColor, ThresholdsConfig
from grafana_foundation_sdk.models import common, dashboard
from grafana_foundation_sdk.models.prometheus import PromQueryFormat

SOURCE = common.DataSourceRef(type_val="prometheus", uid="${datasource}")
_LAST = options.ReduceDataOptions().calcs(["lastNotNull"])
_BLUE = FieldColor().mode(dashboard.FieldColorModeId.FIXED).fixed_color("blue")


def number(
    title: str, about: str, expr: str, unit: str = "short", **colors_from: float
) -> stat.Panel:
    """The present value: green, then each of `colors_from`. Blue where no value is bad."""
    steps = [dashboard.Threshold(None, "green" if colors_from else "blue")]
    steps += [dashboard.Threshold(value, color) for color, value in colors_from.items()]
    return (
        stat.Panel()
        .title(title)
        .description(about)
        .datasource(SOURCE)
        .with_target(_query(expr).instant())
        .unit(unit)
        .thresholds(ThresholdsConfig().mode(dashboard.ThresholdsMode.ABSOLUTE).steps(steps))
        .reduce_options(_LAST)
        .graph_mode(common.BigValueGraphMode.NONE)
        .span(4)
        .height(4)
    )


def lines(title: str, about: str, series: dict[str, str], unit: str = "short") -> timeseries.Panel:
    """`series` gives the query for each legend."""
    queries = [
        _query(expr, chr(ord("A") + index)).legend_format(legend).range()
        for index, (legend, expr) in enumerate(series.items())
    ]
    legend = (
        options.VizLegendOptions().show_legend(True).display_mode(common.LegendDisplayMode.LIST)
    )
    return (
        timeseries.Panel()
        .title(title)
        .description(about)
        .datasource(SOURCE)
        .targets([*queries])
        .unit(unit)
        .axis_soft_min(0)
        .show_points(common.VisibilityMode.NEVER)
        .legend(legend.placement(common.LegendPlacement.BOTTOM))
        .span(8)
        .height(8)
    )


def bars(title: str, about: str, expr: str, label: str, unit: str = "short") -> bargauge.Panel:
    """The present value for each `label`."""
    query = _query(expr).legend_format("{{" + label + "}}").instant()
    return _bars(title, about, query).unit(unit).orientation(common.VizOrientation.HORIZONTAL)


def histogram(title: str, about: str, expr: str) -> bargauge.Panel:
    """Cumulative buckets, which the heatmap format turns into a count for each."""
    query = _query(expr).legend_format("{{le}}").format(PromQueryFormat.HEATMAP).instant()
    return _bars(title, about, query).unit("short").orientation(common.VizOrientation.VERTICAL)


def listing(title: str, about: str, columns: dict[str, str], unit: str = "short") -> table.Panel:
    """A column for each query, joined on their labels and sorted by the first."""
    queries = [
        _query(expr, name).format(PromQueryFormat.TABLE).instant() for name, expr in columns.items()
    ]
    names = {f"Value #{name}": name for name in columns}
    if len(columns) == 1:  # Grafana adds a query's name only where there are several
        names = {"Value": next(iter(columns))}
    tidy = {"excludeByName": {"Time": True}, "renameByName": names}
    order = options.TableSortByFieldState().display_name(next(iter(columns))).desc(True)
    return (
        table.Panel()
        .title(title)
        .description(about)
        .datasource(SOURCE)
        .targets([*queries])
        .with_transformation(dashboard.DataTransformerConfig("merge", options={}))
        .with_transformation(dashboard.DataTransformerConfig("organize", options=tidy))
        .sort_by([order])
        .unit(unit)
        .span(8)
        .height(8)
    )


def _bars(title: str, about: str, query: prometheus.Dataquery) -> bargauge.Panel:
    return (
        bargauge.Panel()
        .title(title)
        .description(about)
        .datasource(SOURCE)
        .with_target(query)
        .min(0)
        .color_scheme(_BLUE)
        .display_mode(common.BarGaugeDisplayMode.BASIC)
        .reduce_options(_LAST)
        .span(8)
        .height(8)
    )


def _query(expr: str, name: str = "A") -> prometheus.Dataquery:
    return prometheus.Dataquery().datasource(SOURCE).expr(expr).ref_id(name)
