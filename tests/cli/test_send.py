import pytest

from stream_app.config import Kafka, load
from stream_app.demo.broker import EmbeddedBroker
from stream_app.events.decoder import Decoder
from stream_app.kafka.admin import Admin
from tests.cli.test_replay import run
from tests.events.fates import NOW, fates_of


@pytest.fixture(scope="module")
def address():
    with EmbeddedBroker() as broker:
        yield broker.address


@pytest.fixture
def send(address, tmp_path):
    """The command's result, and the fate in a worker's decoder of each record that arrived."""

    def send(settings, content):
        topic, config = tmp_path.name, tmp_path / "c.toml"
        config.write_text(
            f'kafka.brokers = "{address}"\n[streams.s]\ntopic = "{topic}"\n{settings}'
        )
        (tmp_path / "input").write_text(content)
        result = run("send", "--config", config, tmp_path / "input")
        records = Admin(Kafka(brokers=address)).latest_records(topic, 1_000_000)
        decoded = Decoder(load(config).stream(None)).decode(records, NOW * 2)
        return result, fates_of(decoded, len(records.values))

    return send


def test_a_table_arrives_in_order_with_its_bad_rows(send):
    settings = 'model = "allocation"\nvalues = "x.stats"\ncategories = ["a", "b"]'
    result, fates = send(settings, "x.stats.a;x.stats.b\n1,5;2\n1;2;3\n1;-\n0;4\n")
    assert result.returncode == 0 and "Sent 4 events" in result.stdout
    assert "rejected" in result.stderr and "first on line" in result.stderr
    assert fates == [("all", [1.5, 2]), "not_object", "bad_number", ("all", [0, 4])]


def test_more_events_than_the_producer_queues_all_arrive(send):
    events = "".join(f'{{"k": {n}, "o": 1}}\n' for n in range(150_000))
    _, fates = send('key = "k"\noutcome = "o"\ncategories = [1, 2]', events)
    assert sorted(int(key) for key, _ in fates) == list(range(150_000))


@pytest.mark.parametrize(
    ("settings", "last_row", "named"),
    [
        ("", '"open\n', "line 300002"),
        ("", "x" * 1_100_000, "1 MB"),
        ('format = "avro"', "", "format"),
    ],
    ids=["quote", "size", "format"],
)
def test_a_file_that_cannot_be_sent_whole_sends_nothing(send, settings, last_row, named):
    result, fates = send(
        f'model = "open"\noutcome = "o"\n{settings}', "o\n" + "a\n" * 300_000 + last_row
    )
    assert (result.returncode, fates) == (2, [])
    assert named in result.stderr
