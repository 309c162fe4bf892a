import json
import signal
import subprocess
from urllib.request import urlopen

import pytest

from tests.harness.broker import eventually
from tests.harness.service import COMMAND, free_port


def test_the_demo_closes_in_on_the_truth_and_stops_on_ctrl_c():
    address = f"127.0.0.1:{free_port()}"
    with subprocess.Popen([*COMMAND, "demo", "--listen", address], stdout=subprocess.PIPE) as demo:
        try:
            assert address.encode() in demo.stdout.readline()
            assert any(b"warrior" in line for line in demo.stdout)

            def warrior():
                with urlopen(f"http://{address}/v1/streams/players/keys/warrior") as response:
                    posterior = json.load(response)
                assert posterior["n"] >= 150
                return posterior

            alpha = eventually(warrior)["population"]["alpha"]
            assert list(alpha.values()) == pytest.approx([3, 1, 1], rel=0.3)
        finally:
            demo.send_signal(signal.SIGINT)
        demo.communicate()
    assert demo.returncode == 0


def test_the_demo_stops_by_itself():
    command = [*COMMAND, "demo", "--listen", f"127.0.0.1:{free_port()}", "--seconds", "0.5"]
    done = subprocess.run(command, capture_output=True, timeout=120)
    assert (done.returncode, done.stderr) == (0, b"")


def test_from_a_csv_to_the_page_as_the_readme_says(tmp_path):
    rows = [
        "shop;drink",
        *["north;tea", "north;tea", "north;coffee", "south;tea", "east;milk"] * 40,
    ]
    (csv := tmp_path / "my.csv").write_text("\n".join(rows))
    (config := tmp_path / "my.toml").write_text(
        '[streams.my]\nkey = "shop"\noutcome = "drink"\ncategories = ["tea", "coffee", "milk"]'
    )
    address = f"127.0.0.1:{free_port()}"
    command = [*COMMAND, "demo", "--listen", address, "--config", config, csv]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as demo:
        try:
            assert any(address.encode() in line for line in demo.stdout)

            def counted():
                with urlopen(f"http://{address}/v1/streams/my/keys/north") as response:
                    assert json.load(response)["counts"] == {"tea": 80, "coffee": 40, "milk": 0}

            eventually(counted)
        finally:
            demo.terminate()
    assert demo.returncode == 0
    done = subprocess.run([*command[:-1], "none.csv"], capture_output=True, text=True)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
