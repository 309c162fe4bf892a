import csv
import io
import json
import random
import tomllib

import pytest
from click.testing import CliRunner
from confluent_kafka import Producer

from stream_app.cli import init, replay
from stream_app.config import ConfigError, read_config
from stream_app.demo.broker import EmbeddedBroker
from tests.events.registry_stub import RegistryStub
from tests.events.serializers import as_avro, avro_record

draw = random.Random(2)
ROLLS = [{"die": f"d{draw.randrange(9)}", "face": draw.randint(1, 6)} for _ in range(200)]
DICE = {"key": "die", "outcome": "face", "categories": list("123456")}


def invoke(command, *arguments):
    return CliRunner().invoke(command, list(map(str, arguments)), catch_exceptions=False).stdout


def guessed(text):
    table = tomllib.loads(text)
    read_config(table, {}).check_for_kafka()
    (settings,) = table["streams"].values()
    return settings


@pytest.fixture
def start(tmp_path):
    """The settings guessed for a file, and how many observations they count in it, unedited."""

    def start(content, name="my rolls.v2.txt"):
        (tmp_path / name).write_text(content)
        text = invoke(init.command, tmp_path / name)
        (tmp_path / "c.toml").write_text(text)
        summary = invoke(
            replay.command, "--config", tmp_path / "c.toml", "--summary", tmp_path / name
        )
        return guessed(text), json.loads(summary)["n"]

    return start


@pytest.mark.parametrize(
    ("shape", "expected"),
    [
        (lambda n, roll: roll | {"id": n, "ts": 1.7e9 + n}, DICE | {"time": "ts"}),
        (lambda n, roll: {"schema": {}, "payload": roll}, DICE),
        (lambda n, roll: {"op": "c", "after": roll}, DICE | {"envelope": "debezium"}),
        (lambda n, roll: {"roll": roll}, {"key": "roll.die", "outcome": "roll.face"}),
        (lambda n, roll: roll | {"count": 1}, DICE | {"count": "count"}),
        (lambda n, roll: {"user": n % 5, "page": f"/{n % 90}"}, {"model": "open", "key": "user"}),
        (
            lambda n, roll: {"class": roll["die"], "stats": {"a": n, "b": 3}},
            {"model": "allocation", "key": "class", "values": "stats", "categories": ["a", "b"]},
        ),
    ],
)
def test_json_shapes(start, shape, expected):
    settings, n = start("\n".join(json.dumps(shape(*pair)) for pair in enumerate(ROLLS)))
    assert settings.items() >= expected.items()
    assert n == len(ROLLS)


def test_a_spreadsheet_of_shares(start):
    rows = "".join(f"lake {n % 3};0,{n};0,{10 - n}\n" for n in range(1, 10))
    settings, n = start(f"Survey\nSite;Sand;Clay\n{rows}")
    assert (settings["key"], settings["categories"], n) == ("Site", ["Sand", "Clay"], 9)


@pytest.mark.parametrize(
    ("header", "row", "expected"),
    [
        (
            "district,red,blue,green",
            lambda n: f"D{n},{draw.randrange(900)},{draw.randrange(900)},{draw.randrange(60)}",
            {"key": "district", "model": "categorical", "categories": ["red", "blue", "green"]},
        ),
        (
            "household,region,rent,fun",
            lambda n: f"{n},{'NS'[n % 2]},{draw.randrange(500, 700)},{draw.randrange(90)}",
            {"key": "region", "model": "allocation", "categories": ["rent", "fun"]},
        ),
        (
            "district,party,votes",
            lambda n: f"D{n // 3},{'RGB'[n % 3]},{draw.randrange(9000)}",
            {"key": "district", "outcome": "party", "count": "votes"},
        ),
        (
            "Order ID,Store,Drink,Price",
            lambda n: f"{n},{'AB'[n % 2]},{draw.choice(['tea', 'latte'])},{2.5 + n % 3}",
            {"key": "Store", "outcome": "Drink"},
        ),
    ],
)
def test_tables_with_numbers(start, header, row, expected):
    settings, _ = start("\n".join([header, *map(row, range(99))]))
    assert settings.items() >= expected.items()


def test_awkward_text_stays_text(start):
    awkward = ['a"]\n[http]\nlisten = "x', "back\\slash\x1b[2J", "\x7f é\u2028z"]
    text = io.StringIO()
    csv.writer(text).writerows([["die", awkward[0]], *(["k", name] for name in awkward * 3)])
    settings, n = start(text.getvalue())
    assert (settings["outcome"], settings["categories"], n) == (awkward[0], awkward, 9)


def test_reference_files(start, reference_data):
    settings, n = start((reference_data / "dnd_characters.csv").read_text())
    assert (settings["key"], len(settings["categories"]), settings["time"]) == ("class", 6, "date")
    settings, n = start((reference_data / "football_goals.csv").read_text())
    assert (settings["key"], settings["outcome"], n) == ("team", "kind", 47_914)


def test_nothing_to_guess_from(start):
    with pytest.raises(ConfigError, match="not JSON"):
        start("{nonsense\n")


def test_an_avro_topic_with_credentials(tmp_path):
    with EmbeddedBroker() as broker, RegistryStub() as registry:
        producer = Producer({"bootstrap.servers": broker.address, "log_level": 0})
        for value in as_avro(registry, avro_record(die="string", face="int"), ROLLS):
            producer.produce("rolls", value)
        assert producer.flush(30) == 0
        registry.authorization = "Basic YW5uOnNlY3JldA=="
        (tmp_path / "c.toml").write_text(
            f'[kafka]\nschema_registry = "{registry.url}"\n'
            'schema_registry_username = "ann"\nschema_registry_password = "secret"'
        )
        connection = ["--brokers", broker.address, "--config", tmp_path / "c.toml"]
        text = invoke(init.command, "--topic", "rolls", *connection)
    assert guessed(text).items() >= (DICE | {"format": "avro", "topic": "rolls"}).items()
    assert broker.address in text and "secret" not in text
