"""The API's description, held against a real worker's answers."""

import json
import random
from pathlib import Path

import jsonschema
import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi import checks

from stream_app.serve import openapi
from stream_app.serve.routes import ROUTES
from tests.harness.broker import eventually
from tests.harness.service import Service

SCHEMA_FILE = Path(__file__).parents[2] / "docs" / "estimate.schema.json"
TOKEN = "describe-me"
EVENTS = 300
NAMES = ["dice", "players", "loot"]
KEYS = ["red", "blue"]
STREAMS = """
[streams.dice]
topic = "TOPIC"
key = "who"
outcome = "face"
categories = ["a", "b", "c"]
expected = "uniform"
drift = true
half_life = "1h"

[streams.players]
topic = "TOPIC"
model = "allocation"
key = "who"
values = "stats"
categories = ["a", "b", "c"]

[streams.loot]
topic = "TOPIC"
model = "open"
key = "who"
outcome = "item"
"""
CHECKS = [
    not_a_server_error,
    checks.status_code_conformance,
    checks.content_type_conformance,
    checks.response_headers_conformance,
    checks.response_schema_conformance,
]
OPERATIONS = [
    (path, method) for path, methods in openapi.document()["paths"].items() for method in methods
]
# What the schema cannot say of a good request. Without these, few would get past a 4xx.
FITTING = {
    "page": {"order": "lower:a", "cursor": "", "prefix": ""},
    "samples": {"n": 3},
    "density": {"point": "0.3,0.2,0.5"},
    "predictive": {"trials": 10, "counts": "3,2,5"},
    "compare": {"keys": KEYS, "rewards": {"a": 1}},
}


@pytest.fixture(scope="module")
def served(broker, tmp_path_factory):
    draw = random.Random(0)
    events = [
        {
            "who": draw.choice(KEYS),
            "face": draw.choice("aaabc"),
            "stats": [draw.randint(1, 9) for _ in range(3)],
            "item": draw.choice("ab"),  # with what is unseen, three shares like the others
        }
        for _ in range(EVENTS)
    ]
    with Service(broker, tmp_path_factory.mktemp("openapi")) as service:
        broker.create_topic(service.topic, 1)
        broker.produce(service.topic, [*map(json.dumps, events), "not JSON"])
        service.configure(f'[http]\ntoken = "{TOKEN}"\n{STREAMS}')
        worker = service.start(token=TOKEN).ready()
        for name in NAMES:
            worker.counted(name, EVENTS)
        yield service


@pytest.fixture(scope="module")
def api(served):
    return schemathesis.openapi.from_dict(served.workers[0].get("/openapi.json"))


def call(served, case, token=TOKEN):
    headers = {"Authorization": f"Bearer {token}"}
    response = case.call(base_url=served.workers[0].url, headers=headers)
    case.validate_response(response, checks=CHECKS)
    return response.status_code


def test_the_document_is_valid_and_has_every_route(api):
    api.validate()
    assert {(route.path, route.method.lower()) for route in ROUTES} < set(OPERATIONS)


@pytest.mark.parametrize(("path", "method"), OPERATIONS)
def test_a_good_request_gets_the_described_answer_from_every_model(served, api, path, method):
    operation = api[path][method]
    fitting = FITTING.get(operation.definition.raw["operationId"], {})
    request = {"body": fitting or {"keys": KEYS}} if method == "post" else {"query": fitting}
    for stream in NAMES:
        for key in ("red", "never seen"):
            case = operation.Case(path_parameters={"stream": stream, "key": key}, **request)
            one_share = stream == "loot" and key != "red" and {"point", "counts"} & {*fitting}
            assert call(served, case) == (422 if one_share else 200)
    assert call(served, case, "wrong") == (200 if path in ("/healthz", "/readyz") else 401)


@pytest.mark.parametrize("mode", list(schemathesis.GenerationMode))
@pytest.mark.parametrize("route", [r for r in ROUTES if "query" in r.types], ids=lambda r: r.path)
def test_any_request_gets_a_described_answer_and_no_server_error(served, api, route, mode):
    fitting = FITTING.get(route.handler.__name__, {})

    @settings(max_examples=25, phases=[Phase.generate], suppress_health_check=list(HealthCheck))
    @given(
        api[route.path][route.method].as_strategy(generation_mode=mode),
        st.sampled_from([*NAMES, None]),
        st.sampled_from([*KEYS, None]),
        st.sampled_from([None, "at", *fitting]),
    )
    def check(case, stream, key, wild):
        # Real names, and at most one of the fitting values left to chance, reach the computation.
        case.path_parameters |= {n: v for n, v in {"stream": stream, "key": key}.items() if v}
        if isinstance(case.query, dict) and wild != "at":
            case.query.pop("at", None)
        target = case.body if route.method == "POST" else case.query
        if isinstance(target, dict):
            target |= {name: value for name, value in fitting.items() if name != wild}
        call(served, case)

    check()


def test_the_published_estimate_schema_is_current():
    current = json.dumps(openapi.estimate_schema(), indent=2) + "\n"
    assert SCHEMA_FILE.read_text() == current, f"write this to {SCHEMA_FILE}:\n{current}"


@pytest.mark.parametrize("stream", NAMES)
def test_records_on_the_estimates_topic_follow_the_schema(served, stream):
    schema = json.loads(SCHEMA_FILE.read_text())

    def published():
        estimates = served.estimates(stream)
        assert sum(estimate["n"] for estimate in estimates.values()) == EVENTS
        return estimates.values()

    for estimate in eventually(published):
        jsonschema.validate(estimate, schema)
        assert estimate.keys() <= schema["properties"].keys()
        with pytest.raises(jsonschema.ValidationError):
            jsonschema.validate(estimate | {"mean": [0.5, 0.5]}, schema)
