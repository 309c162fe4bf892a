import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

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
