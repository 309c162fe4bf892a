"""The HTTP API of two workers that share a token."""

import json
from urllib.parse import quote

import numpy as np
import pytest
from scipy import stats

from tests.harness.broker import eventually
from tests.harness.dice import STREAM, Dice
from tests.harness.service import Service

ODD_KEYS = ["a/b", "{x}", "50%2F", "ü ?#", "<b>"]
DICE = "/v1/streams/dice"


@pytest.fixture(scope="module")
def cluster(broker, tmp_path_factory):
    with Service(broker, tmp_path_factory.mktemp("routes")) as service:
        broker.create_topic(service.topic, 2)
        service.configure(f'[http]\ntoken = "secret"\n{STREAM}')
        dice = Dice(service)
        dice.throw(3000)
        workers = [service.start(token="secret") for _ in range(2)]

        def shared():
            for worker in workers:
                assert 'owned_partitions{stream="dice"} 2' in worker.request("/metrics").text

        eventually(shared)
        broker.produce(service.topic, [json.dumps({"die": key, "face": 6}) for key in ODD_KEYS])
        for worker in workers:
            worker.counted("dice", 3005)
        tally = {f"d{die}": row for die, row in enumerate(dice.tally)}
        yield workers, tally | dict.fromkeys(ODD_KEYS, np.eye(6)[5])


@pytest.fixture
def worker(cluster):
    return cluster[0][0]


@pytest.fixture
def tally(cluster):
    return cluster[1]


def test_any_worker_answers_for_any_key(cluster, tally):
    for worker in cluster[0]:
        for key, counts in tally.items():
            posterior = worker.get(f"{DICE}/keys/{quote(key, safe='')}?level=0.5")
            assert (posterior["key"], list(posterior["counts"].values())) == (key, list(counts))
            marginal = stats.beta(counts[0] + 1, sum(counts[1:]) + 5)
            assert posterior["interval"]["1"] == pytest.approx(marginal.interval(0.5))


def test_a_lookup_keeps_its_order_and_an_unseen_key_has_the_prior(worker, tally):
    found = worker.get(f"{DICE}/lookup", {"keys": ["d9", 7.0, "d1", "d9"]})["posteriors"]
    assert [(p["key"], p["n"]) for p in found] == [
        (key, sum(tally.get(key, []))) for key in ("d9", "7", "d1", "d9")
    ]
    assert (found[1]["time"], found[1]["concentration"]) == (None, 6)


@pytest.mark.parametrize(
    ("query", "score"),
    [
        ("order=key", lambda _: 0),
        ("order=n", sum),
        ("order=mean:6", lambda c: (c[5] + 1) / (sum(c) + 6)),
        ("order=lower:6", lambda c: stats.beta(c[5] + 1, sum(c[:5]) + 5).ppf(0.025)),
        ("prefix=d1", lambda _: 0),
        ("prefix=d1&order=&level=", lambda _: 0),
    ],
)
def test_pages_cover_both_workers_in_order(worker, tally, query, score):
    keys, cursor = [], ""
    while cursor is not None:
        page = worker.get(f"{DICE}/keys?{query}&limit=7&cursor={cursor}")
        keys, cursor = keys + [p["key"] for p in page["posteriors"]], page["cursor"]
    wanted = [key for key in tally if key.startswith("d1") or "prefix" not in query]
    assert keys == sorted(wanted, key=lambda key: (-score(tally[key]), key))


def test_joint_queries_agree_with_scipy(worker, tally):
    alpha, key = tally["d3"] + 1, f"{DICE}/keys/d3"
    covariance = worker.get(f"{key}/covariance")["covariance"]
    assert np.allclose(covariance, stats.dirichlet(alpha).cov())
    density = worker.get(f"{key}/density?point=0.1,0.2,0.1,0.2,0.1,0.3")["log_density"]
    assert density == pytest.approx(stats.dirichlet(alpha).logpdf([0.1, 0.2, 0.1, 0.2, 0.1, 0.3]))
    chance = worker.get(f"{key}/predictive?trials=7&counts=1,1,1,1,1,2")["probability"]
    assert chance == pytest.approx(stats.dirichlet_multinomial(alpha, 7).pmf([1, 1, 1, 1, 1, 2]))
    samples = worker.get(f"{key}/samples?n=4000&seed=1")
    assert np.allclose(np.mean(samples["samples"], axis=0), alpha / alpha.sum(), atol=0.005)
    assert samples == worker.get(f"{key}/samples?n=4000&seed=1")
    body = {"keys": ["a/b", "unseen"], "rewards": {"6": 1}, "seed": 1}
    better = stats.beta(2, 5).expect(stats.beta(1, 5).cdf)
    assert worker.get(f"{DICE}/compare", body)["p_best"]["a/b"] == pytest.approx(better, abs=0.02)


@pytest.mark.parametrize(
    ("path", "body", "status"),
    [
        ("/v1/streams/nope", None, 404),
        ("/table", None, 404),
        ("/router", None, 404),
        (f"{DICE}/lookup", None, 405),
        (f"{DICE}/lookup", b"{", 400),
        (f"{DICE}/lookup", {"keys": "d1"}, 422),
        (f"{DICE}/lookup", {"keys": ["d"] * 10_001}, 422),
        (f"{DICE}/lookup", {"keys": ["d" * 2_100_000]}, 413),
        (f"{DICE}/keys?limit=1001", None, 422),
        (f"{DICE}/keys?order=mean:7", None, 422),
        (f"{DICE}/keys?order=evidence", None, 422),
        (f"{DICE}/keys?cursor=nonsense", None, 422),
        (f"{DICE}/keys/d1?level=nan", None, 422),
        (f"{DICE}/keys/d1?levl=0.5", None, 422),
        (f"{DICE}/keys/d1?at=soon", None, 422),
        (f"{DICE}/keys/d1/samples?n=1000000000", None, 422),
        (f"{DICE}/keys/d1/density?point=1,2", None, 422),
        (f"{DICE}/keys/d1/predictive", None, 422),
        (f"{DICE}/compare", {"keys": [], "rewards": {"6": 1}}, 422),
    ],
    ids=lambda value: str(value)[-30:],
)
def test_errors_are_problem_documents(worker, path, body, status):
    answer = worker.request(path, body)
    assert (answer.status, answer.json["status"]) == (status, status)
    assert answer.headers["Content-Type"] == "application/problem+json"


def test_the_token_guards_everything_but_health_and_the_page(worker):
    for headers in ({}, {"Authorization": "Bearer secre"}, {"Authorization": "Basic secret"}):
        for path in ("/v1/streams", f"{DICE}/keys/d1", "/metrics", "/openapi.json", "/nowhere"):
            assert worker.request(path, headers=headers).status == 401
        assert worker.request("/internal/1/dice", b"", headers=headers).status == 401
    assert [worker.request(p, headers={}).status for p in ("/", "/healthz", "/readyz")] == [200] * 3


def test_with_no_token_a_strangers_name_for_loopback_is_refused(service):
    service.broker.create_topic(service.topic, 1)
    service.configure(STREAM)
    worker = service.start().ready()
    assert worker.request(DICE, headers={"Host": "rebound.example"}).status == 403
    assert worker.request(DICE, headers={"Host": "localhost:6066"}).status == 200
