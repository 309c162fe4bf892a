"""Public data sets, against values worked out with SciPy."""

import csv

import pytest

from stream_app.notebook import Estimator
from tests.models.streams import numbers

KINDS = ["open play", "penalty", "own goal"]


@pytest.fixture
def read(reference_data):
    def read(name, **settings):
        estimator = Estimator(**settings)
        with open(reference_data / name, encoding="utf-8", newline="") as file:
            estimator.update(csv.DictReader(file))
        return estimator

    return read


@pytest.mark.filterwarnings("ignore:.*events were not counted")
def test_dnd_characters(read):
    abilities = ["Str", "Dex", "Con", "Int", "Wis", "Cha"]
    classes = read("dnd_characters.csv", model="allocation", key="class", categories=abilities)
    assert classes.summary()["keys"] == 159
    for key, ability, wanted in (
        ("Wizard", "Int", (541, 0.217459, 0.001265)),
        ("Barbarian", "Str", (639, 0.218220, 0.001074)),
    ):
        found = classes.posterior(key)
        assert (found["n"], found["mean"][ability], found["sd"][ability]) == pytest.approx(
            wanted, abs=1e-6
        )


def test_football_teams(read):
    teams = read("football_goals.csv", key="team", outcome="kind", categories=KINDS)
    assert numbers(teams.posterior("Brazil")["counts"]).tolist() == [998, 69, 18]
    assert teams.summary()["keys"] == 220


def test_football_scorers_prior(read):
    found = read(
        "football_goals.csv", key="scorer", outcome="kind", categories=KINDS, prior="learn"
    )
    assert found.summary()["keys"] == 15_350
    assert numbers(found.summary()["prior"]) == pytest.approx([5.4424, 0.35461, 0.14871], rel=1e-3)


def test_arctic_lake_population(read):
    lake = read("arctic_lake.csv", model="allocation", categories=["sand", "silt", "clay"])
    found = numbers(lake.posterior()["population"]["alpha"])
    assert found == pytest.approx([1.02120, 2.31838, 1.29867], abs=1e-5)


def test_pollen_prior(read):
    trees = ["Pinus", "Abies", "Quercus", "Alnus"]
    found = read("pollen.csv", key="level", categories=trees, prior="learn").summary()["prior"]
    assert numbers(found) == pytest.approx([51.8953, 0.98874, 5.34529, 1.96602], rel=1e-3)


@pytest.mark.parametrize(("where", "theta"), [({"plot": 34}, 34.8485), ({}, 34.9623)])
def test_bci_trees_concentration(read, where, theta):
    settings = {"model": "open", "outcome": "species", "count": "trees", "prior": {"discount": 0}}
    found = read("bci_trees.csv", where=where, **settings).summary()["prior"]
    assert found == pytest.approx({"concentration": theta, "discount": 0}, abs=1e-3)
