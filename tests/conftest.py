import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from tests.harness.broker import open_broker
from tests.harness.service import Service

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def reference_data():
    if "REFERENCE_DATA" not in os.environ:
        pytest.skip("REFERENCE_DATA does not name the folder of public data sets")
    return Path(os.environ["REFERENCE_DATA"]).resolve()


@pytest.fixture(scope="module")
def broker():
    with open_broker() as opened:
        yield opened


@pytest.fixture
def service(broker, tmp_path):
    with Service(broker, tmp_path) as made:
        yield made
        for worker in made.workers:
            print(worker.log)  # shown if the test failed
