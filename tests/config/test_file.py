import subprocess

import pytest

from stream_app.config import ConfigError, load
from tests.harness.service import COMMAND

DICE = '[streams.dice]\ntopic = "rolls"\noutcome = "face"\ncategories = [1, 2.0, "3"]\n'
PLAYERS = '[streams.p]\nmodel = "allocation"\ncategories = ["a", "b"]\n'
WORDS = '[streams.w]\nmodel = "open"\noutcome = "word"\n'


@pytest.fixture
def read(tmp_path):
    def read(text, **environment):
        (tmp_path / "c.toml").write_text(text)
        return load(tmp_path / "c.toml", environment)

    return read


def test_defaults(read):
    config = read('\ufeffid = "game"\n' + DICE + PLAYERS)
    dice, players = config.streams.values()
    assert (dice.categories, dice.prior, players.prior) == (("1", "2", "3"), (1, 1, 1), (0.5, 0.5))
    assert (config.kafka.servers, config.http.url) == (["localhost:9092"], "http://127.0.0.1:6066")
    assert config.topics(dice).dead_letters == "game.dice.dead-letters"


def test_every_way_to_write_numbers_per_category(read):
    assert read(DICE + "prior = {3 = 5, 1 = 0.5, 2 = 2}").stream(None).prior == (0.5, 2, 5)
    assert read(DICE + "prior = 2").stream(None).prior == (2, 2, 2)
    rounded = read(DICE + "expected = [0.333, 0.333, 0.333]").stream(None)
    assert rounded.expected == pytest.approx([1 / 3] * 3)
    assert read(DICE + 'half_life = "1.5H"').stream(None).half_life == 5400


def test_the_order_of_a_where_list_means_nothing(read):
    assert read(DICE + "where = {a = [1, 2]}") == read(DICE + "where = {a = [2, 1, 1]}")


def test_the_environment_wins_and_strangers_in_it_are_ignored(read):
    config = read(
        'id = "file"\n[kafka]\nbrokers = "a:1"\n' + DICE,
        DIRICHLET_ID="env",
        DIRICHLET_KAFKA__BROKERS="b:2, c:3",
        DIRICHLET_KAFKA__PARTITIONS="8",
        DIRICHLET_HTTP__TOKEN="0123\n",
        DIRICHLET_PORT="tcp://10.0.0.1:6066",
        DIRICHLET_KAFKA_PORT="tcp://10.0.0.1:9092",
    )
    assert (config.id, config.kafka.servers) == ("env", ["b:2", "c:3"])
    assert (config.kafka.partitions, config.http.token) == (8, "0123")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "streams: missing"),
        ("id = ", "not TOML"),
        (DICE + "half_life = 7", "half_life: '7' is not a duration above zero, such as"),
        (
            DICE + "halflife = 1",
            "streams.dice.halflife: unknown setting. Did you mean 'half_life'?",
        ),
        ('[kafka]\nbroker = "a:1"\n' + DICE, "Did you mean 'brokers'?"),
        ('[kafka]\nbrokers = "a"\n' + DICE, "kafka.brokers: expected HOST:PORT"),
        ('[kafka]\npartitions = "many"\n' + DICE, "kafka.partitions: expected `int`"),
        ('[streams."a b"]', "a stream's name"),
        (DICE + 'model = "categorial"', "Did you mean 'categorical'?"),
        (DICE + 'ttl = "soon"', "streams.dice.ttl"),
        (DICE + "prior = [1, 2]", "2 numbers for 3 categories"),
        (DICE + "prior = 0", "must be positive"),
        (DICE + "prior = nan", "must be positive"),
        (DICE + "prior = {1 = 1, 2 = 1, 4 = 1}", "'4' is not one of the categories"),
        (DICE + "expected = [0.5, 0.3, 0.3]", "must sum to 1"),
        (DICE + 'values = "v"', "Remove either"),
        (DICE + "archetypes = true", "it is for allocation streams"),
        (DICE + 'envelope = "debezium"\nhalf_life = "1h"', "streams.dice.time: missing"),
        (DICE.replace("2.0", '"1"'), "'1' is listed more than once"),
        (DICE.replace(', 2.0, "3"', ""), "list from 2"),
        (PLAYERS + 'expected = "uniform"', "streams.p.expected: has no meaning for the allocation"),
        (WORDS + "prior = 2", "no categories to give a prior to"),
        (WORDS + "prior = {discount = 1}", "streams.w.prior.discount"),
        (WORDS + "drift = true", "streams.w.drift"),
    ],
)
def test_an_error_names_the_setting(read, text, words):
    with pytest.raises(ConfigError) as raised:
        read(text)
    assert words in str(raised.value)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (DICE, "id: missing"),
        ('id = "g"\n' + PLAYERS, "streams.p.topic: missing"),
        ('id = "g"\n' + DICE + 'format = "avro"', "kafka.schema_registry: missing"),
        ('id = "g"\n' + DICE + 'dead_letters_topic = "rolls"', "already has another use"),
        ('id = "g"\n[kafka]\nssl_ca_file = "/no/such.pem"\n' + DICE, "kafka.ssl_ca_file"),
    ],
)
def test_what_only_a_worker_needs(read, text, words):
    config = read(text)
    with pytest.raises(ConfigError, match=words):
        config.check_for_kafka()


def test_credentials_go_unencrypted_only_if_the_user_says_so(read):
    login = '[kafka]\nsasl_username = "me"\nsasl_password = "hunter2"\n'
    config = read(login + DICE, DIRICHLET_HTTP__TOKEN="hunter2")
    assert config.kafka.protocol == "SASL_SSL" and "hunter2" not in repr(config)
    written = read(login + 'security_protocol = "sasl_plaintext"\n' + DICE)
    assert written.kafka.protocol == "SASL_PLAINTEXT"
    for text in (login + 'security_protocol = "PLAINTEXT"\n', '[http]\ntoken = "hunter2 "\n'):
        with pytest.raises(ConfigError) as raised:
            read(text + DICE)
        assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize("listen", ["0.0.0.0:1", "[::]:1", "some-host:1"])
def test_listening_beyond_loopback_takes_a_token_or_a_setting(read, listen):
    http = f'{DICE}[http]\nlisten = "{listen}"\n'
    with pytest.raises(ConfigError, match="allow_unauthenticated"):
        read(http).http.check_exposure()
    read(http + 'token = "t"').http.check_exposure()
    read(http + "allow_unauthenticated = true").http.check_exposure()


def test_the_command_exits_2_with_one_line(tmp_path):
    done = subprocess.run(
        [*COMMAND, "run", "--config", tmp_path / "none.toml"], capture_output=True, text=True
    )
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert "none.toml" in done.stderr
