import json

import pytest
import yaml

from tests.deploy.stack import (
    DASHBOARD,
    interpolate,
    panel_queries,
    promtool,
    variable_selector,
)

QUERIES = panel_queries()


def evaluate(folder, series, expectations):
    """`series` has a value for each minute. An expectation is (query, minute, samples)."""
    case = {
        "interval": "1m",
        "input_series": [{"series": name, "values": values} for name, values in series.items()],
        "promql_expr_test": [
            {
                "expr": expr,
                "eval_time": f"{minute}m",
                "exp_samples": [{"labels": name, "value": v} for name, v in samples.items()],
            }
            for expr, minute, samples in expectations
        ],
    }
    (folder / "case.yml").write_text(yaml.safe_dump({"tests": [case]}))
    assert "SUCCESS" in promtool("test", "rules", folder / "case.yml")


def named(metric, **labels):
    labels = {"job": "dirichlet-stream", "stream": "dice"} | labels
    pairs = ", ".join(f"{name}={json.dumps(v, ensure_ascii=False)}" for name, v in labels.items())
    return f"dirichlet_{metric}{{{pairs}}}"


@pytest.mark.filterwarnings("ignore:Prefer using dashboardv2")
def test_json_is_current():
    from deploy.grafana.dashboard import render  # the SDK warns as it is imported

    assert DASHBOARD.read_text("utf-8") == render(), "run: python -m deploy.grafana.dashboard"


def test_nothing_is_doubled_or_halved_while_keys_move(tmp_path):
    """At minute 1, worker a was scraped before its handover and b after. At 2, a is recovering."""
    series = {named("keys", job="dirichlet-other", instance="c"): "7x3"}
    for worker, owned, keys in (("a", "16 16 0 8", "90 90 0 50"), ("b", "0 8 8 8", "0 40 40 40")):
        series[named("partitions", instance=worker)] = "16x3"
        series[named("owned_partitions", instance=worker)] = owned
        series[named("keys", instance=worker)] = keys
        series[named("key_concentration_bucket", instance=worker, le="+Inf")] = keys
    for worker, mean in (("a", "0.3 0.3 stale"), ("b", "_ 0.3 0.3 0.3")):
        series[named("posterior_mean", instance=worker, key="loaded", category="6")] = mean

    expected = {
        ("Keys", "A"): [{"{}": 90}, {}, {}, {"{}": 90}],
        ("All keys by concentration", "A"): [{'{le="+Inf"}': 90}, {}, {}, {'{le="+Inf"}': 90}],
        ("Partitions without an owner", "A"): [{"{}": n} for n in (0, 0, 8, 0)],
        ("Shares over time", "A"): [{'{category="6"}': 0.3}] * 4,
    }
    expectations = [
        (interpolate(QUERIES[query]), minute, samples)
        for query, answers in expected.items()
        for minute, samples in enumerate(answers)
    ]
    evaluate(tmp_path, series, expectations)


def test_each_offered_key_selects_itself_alone(tmp_path):
    keys = ["a.c", "abc", ".*", "a|b", "(", 'say "hi"', "it's", "back\\", 'k="v"', "a\nb", "骰子"]
    series = {named("posterior_concentration", key=key): "1" for key in ("tick`", "a\nb`")}
    for index, key in enumerate(keys):
        series[named("posterior_concentration", key=key)] = "1"
        series[named("posterior_mean", key=key, category="6")] = str(index)
    shares = QUERIES["Shares over time", "A"]
    expectations = [
        (interpolate(shares, key=key), 0, {'{category="6"}': i}) for i, key in enumerate(keys)
    ]
    offered = f"count({interpolate(variable_selector('key'))})"
    evaluate(tmp_path, series, [*expectations, (offered, 0, {"{}": len(keys)})])
