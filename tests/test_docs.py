"""The manual's examples run, and its tables and links are complete."""

import json
import re
import shlex
import subprocess
import tomllib
from pathlib import Path

import pytest

from stream_app.config import Http, Kafka, Logging, Metrics, read_config
from stream_app.config.stream import _Written
from tests.harness.service import COMMAND

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.M | re.S)


@pytest.mark.parametrize(
    "text", [block for page in PAGES for block in blocks(page, "toml")], ids=len
)
def test_every_configuration_is_valid(text):
    assert read_config(tomllib.loads(text), {}).streams


@pytest.mark.parametrize(
    "code", [block for page in PAGES for block in blocks(page, "python")], ids=len
)
def test_every_python_example_runs(code):
    exec(code, {})


def test_the_readmes_answer_is_what_its_configuration_gives(tmp_path):
    readme = ROOT / "README.md"
    (tmp_path / "game.toml").write_text(blocks(readme, "toml")[0])
    command, *shown = blocks(readme, "console")[0].splitlines()
    command = command.removeprefix("$ ").replace("dirichlet-stream", shlex.join(COMMAND))
    output = subprocess.check_output(command, shell=True, cwd=tmp_path)
    rounded = json.loads(output, parse_float=lambda text: round(float(text), 2))
    assert json.loads("".join(shown).replace(", ...", "")).items() <= rounded.items()


def test_every_setting_is_documented():
    page = (ROOT / "docs" / "configuration.md").read_text()
    cells = re.findall(r"^\| (`.*?`) \|", page, re.M)
    documented = {name for cell in cells for name in re.findall(r"`(\w+)`", cell)}
    sections = (_Written, Kafka, Http, Metrics, Logging)
    assert documented == {name for section in sections for name in section.__struct_fields__}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            slugs = [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings]
            assert anchor in slugs, f"{path}#{anchor}"
