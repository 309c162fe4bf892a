import json
import subprocess
import sys

import pytest

DICE = '[streams.dice]\nkey = "die"\noutcome = "face"\ncategories = [1, 2]\n'
TIMED = "die,face,t\nold,1,2020-01-01\nnew,1,2020-01-02\nnew,2,2020-01-03\n"


def run(*arguments, stdin=None, python=()):
    command = [sys.executable, *python, "-m", "stream_app", *map(str, arguments)]
    return subprocess.run(command, input=stdin, capture_output=True, text=True, timeout=90)


def by_key(result):
    assert result.returncode == 0, result.stderr
    return {answer["key"]: answer for answer in map(json.loads, result.stdout.splitlines())}


@pytest.fixture
def replay(tmp_path):
    def replay(config, *arguments, table=None, **options):
        (tmp_path / "c.toml").write_text(config)
        if table is not None:
            (tmp_path / "in.csv").write_text(table)
            arguments = (*arguments, tmp_path / "in.csv")
        return run("replay", "--config", tmp_path / "c.toml", *arguments, **options)

    return replay


def test_posteriors_are_sorted_and_rejects_are_reported(replay, tmp_path):
    events = '{"die":"b","face":1}\n{"die":"a","face":2}\n\nnonsense\n{"die":"b","face":1}\n'
    result = replay(DICE, "--dead-letters", tmp_path / "dead", "-", stdin=events)
    answers = by_key(result)
    assert list(answers) == ["a", "b"]
    assert answers["b"]["mean"] == {"1": 0.75, "2": 0.25}
    assert (
        "3 counted, 1 rejected" in result.stderr and "not_json: 1, first on line 4" in result.stderr
    )
    letter = json.loads((tmp_path / "dead").read_text())
    assert letter.pop("detail")
    assert letter == {"reason": "not_json", "line": 4, "event": "nonsense"}


def test_a_flood_of_rejects_is_two_lines_and_exit_1(replay):
    result = replay(DICE, "--summary", table="die,face\n" + "a,9\n" * 200_000)
    assert (result.returncode, len(result.stderr.splitlines())) == (1, 2)
    assert json.loads(result.stdout)["dead_letters"] == 200_000


def test_half_life_is_as_of_the_newest_event_or_at(replay):
    config = DICE + 'time = "t"\nhalf_life = "1d"\n'
    assert by_key(replay(config, table=TIMED))["old"]["counts"]["1"] == pytest.approx(0.25)
    later = by_key(replay(config, "--at", "2020-01-04", table=TIMED))
    assert later["old"]["counts"]["1"] == pytest.approx(0.125)


def test_ttl_drops_idle_keys(replay):
    assert list(by_key(replay(DICE + 'time = "t"\nttl = "36h"\n', table=TIMED))) == ["new"]


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        (["absent.csv"], "absent.csv"),
        (["--at", "soon", "-"], "--at"),
        (["--dead-letters", "game.toml", "-"], "--dead-letters"),
        (["--encoding", "x", "-"], "--encoding"),
    ],
)
def test_a_bad_argument_exits_2(replay, arguments, named):
    result = replay(DICE, *arguments, stdin="")
    assert result.returncode == 2 and named in result.stderr and "Traceback" not in result.stderr


def test_a_workbook_is_named_as_one(replay):
    assert "Save it as CSV" in replay(DICE, table="PK\x03\x04").stderr


def test_dead_letters_never_overwrite_the_input(replay, tmp_path):
    assert replay(DICE, "--dead-letters", tmp_path / "in.csv", table=TIMED).returncode == 2
    assert (tmp_path / "in.csv").read_text() == TIMED


def test_an_empty_input_loads_nothing_it_does_not_need(replay):
    result = replay(DICE, "-", stdin="", python=["-X", "importtime"])
    assert by_key(result) == {}
    loaded = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "numpy" in loaded
    assert not loaded & {"faust", "aiokafka", "confluent_kafka", "fastavro", "sklearn", "rich"}


def test_reference_values(replay, reference_data):
    classes = '[streams.s]\nmodel = "allocation"\nkey = "class"\n'
    classes += 'categories = ["Str", "Dex", "Con", "Int", "Wis", "Cha"]'
    answers = by_key(replay(classes, reference_data / "dnd_characters.csv"))
    assert (len(answers), answers["Wizard"]["n"]) == (159, 541)
    assert answers["Wizard"]["mean"]["Int"] == pytest.approx(0.217459, abs=1e-6)
    assert answers["Wizard"]["sd"]["Int"] == pytest.approx(0.001265, abs=1e-6)

    goals = '[streams.s]\nkey = "team"\noutcome = "kind"\ntime = "date"\n'
    goals += 'categories = ["open play", "penalty", "own goal"]'
    answers = by_key(replay(goals, reference_data / "football_goals.csv"))
    assert (len(answers), list(answers["Brazil"]["counts"].values())) == (220, [998, 69, 18])

    lake = '[streams.s]\nmodel = "allocation"\ncategories = ["sand", "silt", "clay"]'
    alpha = by_key(replay(lake, reference_data / "arctic_lake.csv"))["all"]["population"]["alpha"]
    assert list(alpha.values()) == pytest.approx([1.02120, 2.31838, 1.29867], abs=1e-4)
