"""A real Prometheus scrapes the demo."""

import math
import subprocess

import pytest

from tests.deploy.stack import (
    get,
    interpolate,
    panel_queries,
    program,
    prometheus,
    promtool,
    running,
    variable_selector,
)
from tests.harness.broker import eventually
from tests.harness.service import COMMAND, free_port


@pytest.fixture(scope="module")
def demo():
    program("prometheus")
    address = f"127.0.0.1:{free_port()}"
    with running(*COMMAND, "demo", "--listen", address, stdout=subprocess.DEVNULL):
        yield address


@pytest.fixture(scope="module")
def ask(demo, tmp_path_factory):
    with prometheus(tmp_path_factory.mktemp("prometheus"), [demo]) as api:
        yield api


def test_every_query_of_the_dashboard_returns_data(ask):
    def answered(expr):
        values = [float(s["value"][1]) for s in ask("query", query=interpolate(expr))["result"]]
        assert values and all(map(math.isfinite, values)), expr

    queries = panel_queries()
    assert queries
    for expr in queries.values():
        eventually(lambda expr=expr: answered(expr), pause=0.5)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("job", {"dirichlet-stream"}),
        ("stream", {"dice", "players", "loot"}),
        ("key", {"red", "green", "blue", "loaded", "swapped"}),
    ],
)
def test_variables_offer_what_the_demo_has(ask, name, expected):
    def offered():
        match = {"match[]": interpolate(variable_selector(name))}
        assert set(ask(f"label/{name}/values", **match)) == expected

    eventually(offered)


def test_loaded_die_sets_off_the_unfair_alert(ask):
    def raised():
        alerts = [alert["labels"] for alert in ask("alerts")["alerts"]]
        assert [a["stream"] for a in alerts if a["alertname"] == "DirichletUnfair"] == ["dice"]
        assert {rule["health"] for g in ask("rules")["groups"] for rule in g["rules"]} == {"ok"}

    eventually(raised)


def test_promtool_finds_no_fault_in_a_scrape(demo):
    def scrape():
        text = get(f"http://{demo}/metrics")
        assert all(f'key="{key}"' in text for key in ("red", "warrior", "crypt"))
        return text

    assert promtool("check", "metrics", text=eventually(scrape)) == ""
