"""The client and the examples against a real worker, and its retries against scripted ones."""

import json
import os
import re
import signal
import ssl
import subprocess
import sys
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace

import pytest
import trustme
from scipy import stats

from stream_app import client as module
from stream_app.client import Client, ClientError, Unavailable
from tests.harness.service import Service

EXAMPLES = Path(__file__).parents[1] / "docs" / "examples"
TOKEN = "let-me-in"
ODD_KEYS = [".", "..", "a/b", "a/../b", "{x}", "50% ?#&+", "é 猫", "7"]
STREAMS = f"""
[http]
token = "{TOKEN}"

[streams.games]
topic = "TOPIC"
key = "team"
outcome = "result"
categories = ["win", "draw", "loss"]

[streams.banners]
topic = "TOPIC-views"
key = "banner"
outcome = "result"
categories = ["click", "ignore"]
"""


@pytest.fixture(scope="module")
def served(broker, tmp_path_factory):
    games = [("red", "win")] * 7 + [("red", "draw")] * 2 + [(key, "loss") for key in ODD_KEYS]
    with Service(broker, tmp_path_factory.mktemp("client")) as service:
        broker.create_topic(service.topic, 1)
        broker.create_topic(f"{service.topic}-views", 1)
        broker.produce(service.topic, [json.dumps({"team": t, "result": r}) for t, r in games])
        service.configure(STREAMS)
        service.start(token=TOKEN).ready().counted("games", len(games))
        yield service


@pytest.fixture
def client(served):
    with Client(served.workers[0].url, token=TOKEN) as opened:
        yield opened


def test_answers_agree_with_scipy(client):
    truth = stats.dirichlet([8, 3, 1])
    posterior = client.posterior("games", "red", level=0.5)
    assert posterior["interval"]["win"] == pytest.approx(stats.beta(8, 4).interval(0.5))
    assert client.covariance("games", "red")["covariance"] == pytest.approx(truth.cov())
    density = client.density("games", "red", [0.5, 0.3, 0.2])
    assert density["log_density"] == pytest.approx(truth.logpdf([0.5, 0.3, 0.2]))
    chance = stats.dirichlet_multinomial([8, 3, 1], 5).pmf([3, 1, 1])
    assert client.predictive("games", "red", counts=[3, 1, 1])["probability"] == pytest.approx(
        chance
    )
    draws = client.samples("games", "red", 4, seed=0)
    assert len(draws["samples"]) == 4
    assert draws == client.samples("games", "red", 4, seed=0)
    assert client.compare("games", ["red", 7], {"win": 1}, seed=0)["p_best"]["red"] > 0.9
    assert client.summary("games")["keys"] == 1 + len(ODD_KEYS)
    assert [summary["stream"] for summary in client.streams()] == ["games", "banners"]


@pytest.mark.parametrize("key", ODD_KEYS)
def test_any_key_reaches_its_own_posterior(client, key):
    assert client.posterior("games", key)["counts"]["loss"] == 1
    assert client.predictive("games", key, 4)["mean"]["loss"] == pytest.approx(2)


def test_ranked_follows_the_pages(client):
    keys = [posterior["key"] for posterior in client.ranked("games", "n", page_size=2)]
    assert keys == ["red", *sorted(ODD_KEYS)]
    assert [p["key"] for p in client.ranked("games", prefix="a/", page_size=1)] == ["a/../b", "a/b"]


def test_threads_get_their_own_answers(client):
    with ThreadPoolExecutor(4) as threads:
        found = threads.map(lambda key: client.posterior("games", key)["key"], ODD_KEYS * 5)
    assert list(found) == ODD_KEYS * 5


def test_a_refusal_carries_the_workers_detail(client, served):
    with pytest.raises(ClientError, match="answered 404: There is no stream 'gmes'"):
        client.summary("gmes")
    with Client(served.workers[0].url) as stranger, pytest.raises(ClientError) as refusal:
        stranger.streams()
    assert refusal.value.status == 401
    assert "http.token" in refusal.value.detail


def test_the_estimates_example_prints_current_estimates(served):
    arguments = [served.broker.address, f"{served.id}.games.estimates"]
    command = [sys.executable, EXAMPLES / "read_estimates.py", *arguments]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as reader:
        watchdog = threading.Timer(90, reader.kill)
        watchdog.start()
        found = "'red': 'win' at 66.7%, n = 9\n" in reader.stdout
        reader.send_signal(signal.SIGTERM)
        watchdog.cancel()
    assert found


def test_the_bandit_example_favours_the_best_banner(served):
    arguments = [served.workers[0].url, served.broker.address, f"{served.topic}-views"]
    printed = subprocess.check_output(
        [sys.executable, EXAMPLES / "bandit.py", *arguments],
        env=os.environ | {"DIRICHLET_HTTP__TOKEN": TOKEN},
        text=True,
        timeout=120,
    )
    shown = {name: int(n) for name, n in re.findall(r"^(\w+): shown (\d+) times", printed, re.M)}
    sent = [json.loads(m.value())["banner"] for m in served.broker.read(f"{served.topic}-views")]
    assert shown == Counter(sent) and len(sent) == 200
    assert shown["video"] > 100


ANSWER = (200, {"Content-Type": "application/json"}, {"streams": []})
MOVING = (
    503,
    {"Content-Type": "application/problem+json", "Retry-After": "3"},
    {"detail": "Soon."},
)
HANG_UP = None


@pytest.fixture
def scripted():
    """Starts servers that give the listed answers in turn, and then repeat the last."""
    servers = []

    def start(*script, tls=None):
        requests = []

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                requests.append((self.path, self.headers["Authorization"]))
                if step := script[min(len(requests), len(script)) - 1]:
                    status, headers, body = step
                    self.send_response(status)
                    for header in headers.items():
                        self.send_header(*header)
                    self.end_headers()
                    self.wfile.write(json.dumps(body).encode())

        servers.append(server := ThreadingHTTPServer(("127.0.0.1", 0), Handler))
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        url = f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}"
        return SimpleNamespace(url=url, requests=requests)

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()


@pytest.fixture
def pauses(monkeypatch):
    """The client's clock moves only when it sleeps."""
    slept = []
    clock = SimpleNamespace(sleep=slept.append, monotonic=lambda: sum(slept))
    monkeypatch.setattr(module, "time", clock)
    return slept


def test_it_waits_as_long_as_a_503_asks(scripted, pauses):
    worker = scripted(MOVING, MOVING, ANSWER)
    assert Client(worker.url).streams() == []
    assert pauses == [3, 3]


def test_it_retries_a_lost_connection_ever_more_slowly(scripted, pauses):
    assert Client(scripted(HANG_UP, HANG_UP, ANSWER).url).streams() == []
    assert len(pauses) == 2
    assert 0 < pauses[0] < pauses[1]


@pytest.mark.parametrize(("step", "said"), [(MOVING, "503: Soon."), (HANG_UP, "did not answer")])
def test_it_gives_up_at_the_deadline(scripted, pauses, step, said):
    with pytest.raises(Unavailable, match=said):
        Client(scripted(step).url, deadline=10).streams()
    assert 7 < sum(pauses) <= 10


def test_it_moves_to_a_worker_that_answers_and_stays(scripted, pauses):
    lost, moving, well = scripted(HANG_UP), scripted(MOVING), scripted(ANSWER)
    client = Client([lost.url, moving.url, f"{well.url}/behind/"], token=TOKEN)
    assert client.streams() == client.streams() == []
    assert (len(lost.requests), len(moving.requests), pauses) == (1, 1, [])
    assert well.requests == [("/behind/v1/streams", f"Bearer {TOKEN}")] * 2


def test_the_token_never_follows_a_redirect(scripted):
    elsewhere = scripted(ANSWER)
    worker = scripted((307, {"Location": elsewhere.url}, None))
    with pytest.raises(ClientError, match="redirect"):
        Client(worker.url, token=TOKEN).streams()
    assert (len(worker.requests), elsewhere.requests) == (1, [])


def test_certificates_are_verified(scripted):
    authority = trustme.CA()
    server, trusting = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), ssl.create_default_context()
    authority.issue_cert("127.0.0.1").configure_cert(server)
    authority.configure_trust(trusting)
    worker = scripted(ANSWER, tls=server)
    with pytest.raises(ClientError, match="certificate verify failed") as refusal:
        Client(worker.url, token=TOKEN).streams()
    assert (type(refusal.value), worker.requests) == (ClientError, [])
    assert Client(worker.url, tls=trusting).streams() == []


@pytest.mark.parametrize(
    "arguments",
    [{"urls": []}, {"urls": "worker:6066"}, {"urls": "http://a:secret@b"}, {"token": "secret\n"}],
)
def test_bad_arguments_are_refused_without_repeating_secrets(arguments):
    with pytest.raises(ValueError, match=next(iter(arguments))) as refusal:
        Client(**arguments)
    assert "secret" not in str(refusal.value)


def test_importing_it_loads_nothing_heavy():
    code = "import sys, stream_app.client; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "stream_app.client" in loaded
    assert not {"numpy", "faust", "aiohttp", "aiokafka", "confluent_kafka"} & {*loaded}
