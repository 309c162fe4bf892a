"""The deployment's files, and its programs run outside containers."""

import json
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path
from urllib.error import HTTPError
from urllib.parse import urlencode
from urllib.request import ProxyHandler, build_opener

import pytest
import yaml

from tests.harness.broker import eventually
from tests.harness.service import free_port

ROOT = Path(__file__).parents[2]
PROMETHEUS = ROOT / "deploy" / "prometheus"
DASHBOARD = ROOT / "deploy" / "grafana" / "dashboards" / "dirichlet-stream.json"


def read_yaml(path):
    return yaml.safe_load(path.read_text())


def program(name):
    return shutil.which(name) or pytest.skip(f"{name} is not on PATH")


def promtool(*arguments, text=None):
    done = subprocess.run(
        [program("promtool"), *arguments], input=text, capture_output=True, encoding="utf-8"
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


def get(url):
    """Asserts that there is an answer, so it suits `eventually`."""
    try:
        with build_opener(ProxyHandler({})).open(url, timeout=30) as response:
            return response.read().decode()
    except HTTPError as error:
        raise AssertionError(f"{url}: {error.read()}") from None
    except OSError as error:
        raise AssertionError(f"{url}: {error}") from None


@contextmanager
def running(*command, **options):
    with subprocess.Popen(command, **options) as process:
        try:
            yield process
        finally:
            process.kill()


@contextmanager
def prometheus(folder, targets):
    """The shipped configuration with other targets and a faster clock. Yields its HTTP API."""
    config = read_yaml(PROMETHEUS / "prometheus.yml")
    config["global"] = {"scrape_interval": "1s", "evaluation_interval": "1s"}
    config["rule_files"] = [str(PROMETHEUS / name) for name in config["rule_files"]]
    config["scrape_configs"][0]["static_configs"] = [{"targets": targets}]
    (folder / "prometheus.yml").write_text(yaml.safe_dump(config))
    address = f"127.0.0.1:{free_port()}"

    def ask(path, **parameters):
        return json.loads(get(f"http://{address}/api/v1/{path}?{urlencode(parameters)}"))["data"]

    with running(
        program("prometheus"),
        f"--config.file={folder / 'prometheus.yml'}",
        f"--storage.tsdb.path={folder / 'data'}",
        f"--web.listen-address={address}",
        "--log.level=warn",
    ):
        eventually(lambda: get(f"http://{address}/-/ready"))
        yield ask


def panel_queries():
    """Each query of the dashboard, by its panel's title and its own name."""
    return {
        (panel["title"], target["refId"]): target["expr"]
        for panel in json.loads(DASHBOARD.read_text())["panels"]
        for target in panel.get("targets", ())
    }


def variable_selector(name):
    variables = json.loads(DASHBOARD.read_text())["templating"]["list"]
    (query,) = [variable["query"] for variable in variables if variable["name"] == name]
    return query.removeprefix("label_values(").removesuffix(f", {name})")


def interpolate(expr, *, job="dirichlet-stream", stream="dice", key="loaded"):
    """What Grafana sends: its `raw` format changes nothing."""
    values = {"$__rate_interval": "1m", "$__range": "15m"}
    values |= {"${job:raw}": job, "${stream}": stream, "${key:raw}": key}
    for variable, value in values.items():
        expr = expr.replace(variable, value)
    return expr
