"""What can be known of the stack without a container engine."""

import re
import shutil
import subprocess
from pathlib import PurePosixPath

import pytest

from stream_app.config import ConfigError, load
from tests.deploy.stack import PROMETHEUS, ROOT, read_yaml

COMPOSE = read_yaml(ROOT / "docker-compose.yml")
SERVICES = COMPOSE["services"]
WORKERS = [name for name, s in SERVICES.items() if s.get("command", [""])[0] == "run"]
IMAGE = dict(re.findall(r"(DIRICHLET_\w+)=(\S+)", (ROOT / "Dockerfile").read_text()))


def mounted(service, path):
    """The file of the checkout that a container sees at this path."""
    for volume in SERVICES[service]["volumes"]:
        source, target, *_ = volume.split(":")
        if PurePosixPath(path).is_relative_to(target):
            return ROOT / source / PurePosixPath(path).relative_to(target)
    raise AssertionError(f"{service} has nothing mounted at {path}")


def config_of(name):
    service = SERVICES[name]
    return load(mounted(name, service["command"][-1]), IMAGE | service["environment"])


def test_compose_accepts_the_file():
    for command in (["docker", "compose"], ["docker-compose"]):
        if shutil.which(command[0]) and not run(*command, "version").returncode:
            done = run(*command, "config", "--services")
            assert (set(done.stdout.split()), done.stderr) == (set(SERVICES), "")
            return
    pytest.skip("neither `docker compose` nor `docker-compose` is installed")


def run(*command):
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True)


@pytest.mark.parametrize("name", SERVICES)
def test_service_is_pinned_and_published_on_loopback_only(name):
    service = SERVICES[name]
    assert all(port.startswith("127.0.0.1:") for port in service.get("ports", ()))
    assert "build" in service or re.search(r":v?\d+\.\d+\.\d+$", service["image"])
    for volume in service["volumes"]:
        source = volume.split(":")[0]
        assert source in COMPOSE["volumes"] or ((ROOT / source).exists() and volume.endswith(":ro"))


@pytest.mark.parametrize("name", [*WORKERS, "generator"])
def test_configuration_is_valid_and_names_the_broker(name):
    config = config_of(name)
    config.check_for_kafka()
    config.http.check_exposure()
    listeners = SERVICES["kafka"]["environment"]["KAFKA_ADVERTISED_LISTENERS"].split(",")
    assert f"INTERNAL://{config.kafka.brokers}" in listeners


def test_workers_are_known_to_each_other_and_to_prometheus_by_their_own_names():
    addresses = [f"{name}:{config_of(name).http.address[1]}" for name in WORKERS]
    (job,) = read_yaml(PROMETHEUS / "prometheus.yml")["scrape_configs"]
    assert len(addresses) == 2
    assert [config_of(name).http.url for name in WORKERS] == [f"http://{a}" for a in addresses]
    assert job["static_configs"] == [{"targets": addresses}]


def test_image_alone_refuses_to_serve_without_a_token():
    with pytest.raises(ConfigError, match=r"http\.token"):
        load(ROOT / "stream_app/demo/demo.toml", IMAGE).http.check_exposure()


def test_grafana_finds_the_dashboard():
    provisioning = "/etc/grafana/provisioning/dashboards/dirichlet-stream.yml"
    (provider,) = read_yaml(mounted("grafana", provisioning))["providers"]
    home = SERVICES["grafana"]["environment"]["GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH"]
    assert [*mounted("grafana", provider["options"]["path"]).iterdir()] == [
        mounted("grafana", home)
    ]
