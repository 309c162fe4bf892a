import re

from stream_app.serve.metrics import CATALOGUE
from tests.deploy.stack import PROMETHEUS, ROOT, promtool, read_yaml

RULES = [r for group in read_yaml(PROMETHEUS / "alerts.yml")["groups"] for r in group["rules"]]


def test_prometheus_accepts_its_configuration():
    assert f"{len(RULES)} rules found" in promtool("check", "config", PROMETHEUS / "prometheus.yml")


def test_alerts_fire_when_they_should_and_only_then():
    assert "SUCCESS" in promtool("test", "rules", PROMETHEUS / "alerts.test.yml")


def test_every_alert_has_a_firing_case_and_a_row_in_the_manual():
    cases = read_yaml(PROMETHEUS / "alerts.test.yml")["tests"]
    fired = {t["alertname"] for case in cases for t in case["alert_rule_test"] if "exp_alerts" in t}
    listed = re.findall(r"^\| `(Dirichlet\w+)`", (ROOT / "docs/metrics.md").read_text(), re.M)
    assert fired == set(listed) == {rule["alert"] for rule in RULES}


def test_alerts_read_only_metrics_that_exist():
    read = {name for rule in RULES for name in re.findall(r"dirichlet_(\w+)", rule["expr"])}
    assert read and read <= set(CATALOGUE)
