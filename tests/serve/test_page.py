"""The live page in headless Chromium, against a real worker."""

import json
import random
import re
import shutil
from urllib.parse import urlencode

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright
from scipy import stats

from tests.harness.service import Service

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="there is no chromium on PATH")

TOKEN = "open-sesame"
MARKUP = '<img src=x onerror="document.title=1">'
ODD_KEYS = [MARKUP, ".", "..", "a/b", "{x}", "50% ?#&+=", "__proto__", "w" * 1000]
ODD_CATEGORIES = ["<b>bold</b>", "__proto__", "a:b/c"]
SETTINGS = {
    "coins": 'outcome = "is"\ncategories = ["heads", "tails"]\nexpected = "uniform"\ndrift = true',
    "odd": f'outcome = "is"\ncategories = {json.dumps(ODD_CATEGORIES)}',
    "players": 'model = "allocation"\nvalues = "is"\ncategories = [0, 1, 2]\narchetypes = true',
    "loot": 'model = "open"\noutcome = "is"\nthemes = 2\nprior = {concentration=50, discount=0}',
    "wide": f'outcome = "is"\ncategories = {list(range(1000))}',
    "empty": 'outcome = "is"\ncategories = [1, 2]',
}


def events(stream, pairs):
    return [json.dumps({"to": stream, "who": who, "is": what}) for who, what in pairs]


def history():
    draw = random.Random(0)
    bent = [("bent", side) for side in ["heads", "tails"] * 200 + ["heads"] * 200]
    fair = [("fair", side) for side in ["heads"] * 7 + ["tails"] * 3]
    odd = [(key, ODD_CATEGORIES[0]) for key in ODD_KEYS]
    odd += [
        ("many", c) for c, n in zip(ODD_CATEGORIES, (300, 150, 50), strict=True) for _ in range(n)
    ]
    builds = [(60, 8, 8), (8, 8, 60)] * 100
    return {
        "coins": [*bent, *fair, *((f"coin-{n:02}", "tails") for n in range(45))],
        "odd": odd,
        "players": [("all", [draw.gammavariate(a, 1) for a in alpha]) for alpha in builds],
        "loot": [(cave, f"item {n % 120}") for cave in "abc" for n in [*range(150), 0, 0, 0]],
        "wide": [(f"key {n}", 777) for n in range(10)],
    }


@pytest.fixture(scope="module")
def served(broker, tmp_path_factory):
    streams = "".join(
        f'[streams.{name}]\ntopic = "TOPIC"\nkey = "who"\nwhere = {{to = "{name}"}}\n{settings}\n'
        for name, settings in SETTINGS.items()
    )
    with Service(broker, tmp_path_factory.mktemp("page")) as service:
        broker.create_topic(service.topic, 1)
        broker.produce(service.topic, events("coins", [("fair", "edge")] * 2 + [("", "heads")]))
        broker.produce(service.topic, [e for item in history().items() for e in events(*item)])
        service.configure(f'[http]\ntoken = "{TOKEN}"\n{streams}', kafka="partitions = 2")
        worker = service.start(token=TOKEN).ready()
        for name, pairs in history().items():
            worker.counted(name, len(pairs))
        yield service


@pytest.fixture(scope="module")
def tab():
    expect.set_options(timeout=60_000)  # it only bounds a failure
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=CHROMIUM, args=["--disable-gpu"]
        ).new_page()


@pytest.fixture
def visit(tab, served):
    """Loads the page afresh. A script error, policy breach or foreign request fails the test."""
    url, faults = served.workers[0].url, []
    listeners = {
        "pageerror": lambda error: faults.append(error),
        "console": lambda line: "Failed to load" in line.text or faults.append(line.text),
        "request": lambda sent: sent.url.startswith((url, "data:")) or faults.append(sent.url),
    }

    def load(path="/", token=TOKEN, **place):
        tab.goto(f"{url}/healthz")
        tab.evaluate("sessionStorage.clear()")
        if token:
            keep = "([name, token]) => sessionStorage.setItem(name, token)"
            tab.evaluate(keep, [f"dirichlet-stream token {path}", token])
        tab.goto(f"{url}{path}#{urlencode(place)}")
        return tab

    for listener in listeners.items():
        tab.on(*listener)
    yield load
    for listener in listeners.items():
        tab.remove_listener(*listener)
    tab.unroute_all(behavior="ignoreErrors")
    assert not faults
    assert not re.search("NaN|undefined|Infinity", tab.content())


def names(page):
    return page.locator("#keys .name")


def title(page):
    return page.locator("#key h2 .name")


def test_it_asks_for_the_token_and_keeps_it_out_of_the_address(visit):
    page = visit(token=None)
    expect(page.locator("#token")).to_be_focused()
    page.keyboard.type("wrong\n")
    expect(page.get_by_text("refused that token")).to_be_visible()
    expect(page.locator("main")).to_be_hidden()
    page.keyboard.type(f"{TOKEN}\n")
    expect(title(page)).to_have_text("bent")
    page.reload()
    expect(title(page)).to_have_text("bent")
    assert TOKEN not in page.url


def test_two_categories_get_their_intervals_and_the_beta_curve(visit):
    page, beta = visit(stream="coins", key="fair"), stats.beta(8, 4)
    low, high = 100 * np.array(beta.interval(0.95))
    heads = page.locator(".shares tr", has_text="heads")
    expect(heads.locator(".mean")).to_have_text("66.7%")
    expect(heads.locator(".interval")).to_have_text(f"{low:.1f}–{high:.1f}%")

    ticks = page.locator(".density text:not(.strong)").all()
    pixels = [float(tick.get_attribute("x")) for tick in ticks]
    shares = [float(tick.text_content().rstrip("%")) / 100 for tick in ticks]
    points = page.locator(".density .line").get_attribute("points").split()
    x, y = np.array([point.split(",") for point in points], float).T
    density = beta.pdf(np.interp(x, pixels, shares))
    assert (y.max() - y) / np.ptp(y) == pytest.approx(density / density.max(), abs=0.01)


OPACITIES = """async (image) => {
  const picture = Object.assign(new Image(), {src: image.getAttribute("href")});
  await picture.decode();
  const context = new OffscreenCanvas(80, 70).getContext("2d");
  context.drawImage(picture, 0, 0, 80, 70);
  return [...context.getImageData(0, 0, 80, 70).data.filter((_, index) => index % 4 === 3)];
}"""


def test_three_categories_get_the_density_on_a_close_up_of_the_triangle(visit):
    page = visit(stream="odd", key="many")
    expect(page.get_by_text("close-up")).to_be_visible()
    drawn = np.array(page.locator(".density image").evaluate(OPACITIES))
    floors = []
    for axis in range(3):  # read the frame off the axes' labels, as a user would
        labels = page.locator(f".density text.c{axis}:not(.strong)").all_text_contents()
        first, second = (float(label.rstrip("%")) / 100 for label in labels[:2])
        floors.append(2 * first - second)
    row, column = np.mgrid[:70, :80].reshape(2, -1) + 0.5
    top = 1 - row / 70
    parts = np.array([top, 1 - column / 80 - top / 2, column / 80 - top / 2])
    inside = parts.min(axis=0) > 0.01
    shares = np.array(floors)[:, None] + (1 - sum(floors)) * parts[:, inside]
    density = stats.dirichlet([301, 151, 51]).pdf(shares)
    assert np.corrcoef(drawn[inside], np.sqrt(density))[0, 1] > 0.98


def test_flags_drift_and_dead_letter_reasons_are_shown(visit):
    page = visit(stream="coins")
    expect(page.locator("#key h2 .badge")).to_have_text(["unfair", "drifted"])
    expect(page.locator(".flagged li")).to_have_text(["bent"])
    expect(page.locator(".rejects dt")).to_have_text(["unknown_category", "empty_field"])
    expect(page.locator(".rejects dd")).to_have_text(["2", "1"])


def test_keys_are_ranked_searched_and_paged(visit):
    page = visit(stream="coins")
    expect(names(page)).to_have_text(["bent", "fair", *(f"coin-{n:02}" for n in range(18))])
    page.get_by_role("button", name="Next").click()
    expect(names(page)).to_have_text([f"coin-{n:02}" for n in range(18, 38)])
    page.get_by_role("link", name="tails").click()
    expect(page.locator(".density h3")).to_contain_text("tails")
    page.get_by_label("Rank keys by").select_option(label="Highest share of tails")
    expect(names(page)).to_have_text([f"coin-{n:02}" for n in range(20)])
    page.get_by_label("Search keys").fill("coin-4")
    expect(names(page)).to_have_text([f"coin-{n}" for n in range(40, 45)])
    page.get_by_label("Search keys").fill("nobody")
    expect(page.get_by_text("No key starts so")).to_be_visible()


def test_keys_and_categories_stay_text_and_have_links(visit):
    page = visit(stream="odd")
    expect(page.locator(".shares .name")).to_have_text(ODD_CATEGORIES)
    for key in ODD_KEYS:
        page.locator("#keys").get_by_title(key, exact=True).dispatch_event("click")
        expect(title(page)).to_have_text(key)
        expect(page.locator(".shares td.mean")).to_have_text(["50.0%", "25.0%", "25.0%"])
    page.go_back()
    expect(title(page)).to_have_text(ODD_KEYS[-2])
    assert page.locator("main img, main b").count() == 0
    for key in ("..", MARKUP):  # off the list, so it has to be looked up
        visit(stream="odd", key=key, search="many")
        expect(title(page)).to_have_text(key)
        expect(page.locator(".heading dd").first).to_have_text("1")


def test_an_open_stream_shows_what_is_unseen_and_its_themes(visit):
    page = visit(stream="loot", key="a")
    expect(page.locator(".themes li")).to_have_count(2)
    expect(page.locator(".blend li")).to_have_count(2)
    # Of 153 drops and a prior weight of 50, the 20 rarest items fall outside the listed 100.
    for label, weight in {"Not yet seen": 50, "Other seen": 20}.items():
        shown = page.locator(".remainder", has_text=label).locator(".mean")
        expect(shown).to_have_text(f"{weight / 203:.1%}")
    visit(stream="loot", key="nowhere")
    expect(page.locator(".remainder .mean")).to_have_text("100.0%")


def test_an_allocation_shows_its_population_and_archetypes(visit, served):
    page = visit(stream="players")
    alpha = served.workers[0].get("/v1/streams/players/keys/all")["population"]["alpha"]
    expect(page.locator(".population")).to_contain_text(f"Dirichlet({alpha['0']:.3g}, ")
    expect(page.locator(".archetypes li b")).to_have_text(["50%", "50%"])
    expect(page.locator(".population .pin")).to_have_count(2)


def test_it_copes_with_a_thousand_categories_no_keys_and_a_wrong_link(visit):
    page = visit(stream="wide")
    expect(page.locator(".shares .name").first).to_have_text("777")
    expect(page.locator(".remainder th")).to_have_text("988 more")
    page.get_by_role("button", name="Show more").click()
    expect(page.locator(".shares .name")).to_have_count(48)
    page.get_by_role("link", name="empty").click()
    expect(page.get_by_text("No event has been counted yet")).to_be_visible()
    visit(stream="gone", order="nonsense")
    expect(page.locator("#notice")).to_contain_text("There is no stream 'gone'")
    page.get_by_role("link", name="coins").click()
    expect(title(page)).to_have_text("bent")


def test_it_fits_a_phone_and_follows_dark_mode(visit):
    page = visit(stream="odd", key=ODD_KEYS[-1])
    page.set_viewport_size({"width": 340, "height": 700})
    expect(title(page)).to_be_visible()
    assert page.evaluate("document.documentElement.scrollWidth") == 340
    page.set_viewport_size({"width": 1280, "height": 720})
    for scheme, is_dark in {"dark": True, "light": False}.items():
        page.emulate_media(color_scheme=scheme)
        colour = page.evaluate("getComputedStyle(document.body).backgroundColor")
        assert (max(map(int, re.findall(r"\d+", colour))) < 64) == is_dark


def test_keyboard_focus_stays_on_its_key_while_the_ranking_moves(visit, served):
    page = visit(stream="wide")
    expect(names(page)).to_have_text(["key 0", "key 1", "key 2"])
    for key in ("/", "ArrowDown", "ArrowDown", "ArrowDown"):
        page.keyboard.press(key)
    served.broker.produce(served.topic, events("wide", [("key 2", 777)]))
    expect(names(page)).to_have_text(["key 2", "key 0", "key 1"])
    expect(title(page)).to_have_text("key 0")
    page.keyboard.press("Enter")
    expect(title(page)).to_have_text("key 2")
    expect(page.locator("#keys a").first).to_be_focused()


def test_it_works_behind_a_path_prefix(visit, tab):
    def proxy(route):
        if "/under/" not in route.request.url:
            return route.abort()
        return route.fulfill(response=route.fetch(url=route.request.url.replace("/under/", "/")))

    tab.route(lambda url: "/healthz" not in url, proxy)
    expect(title(visit("/under/", stream="coins", key="fair", search="b"))).to_have_text("fair")
    expect(tab.locator("header")).to_have_css("display", "flex")


def test_it_says_when_the_worker_is_busy_or_away_and_recovers(visit):
    page = visit(stream="coins")
    status = page.get_by_role("status")
    expect(status).to_have_text("Live")
    page.route("**/v1/**", lambda route: route.fulfill(status=503, json={"detail": "Moving."}))
    expect(page.locator("#notice")).to_contain_text("cannot answer yet. Moving.")
    page.route("**/v1/**", lambda route: route.abort("connectionrefused"))
    expect(status).to_have_text("Worker away")
    expect(page.locator("#notice")).to_contain_text("Shown below: its answer of")
    expect(title(page)).to_have_text("bent")
    page.unroute_all()
    expect(status).to_have_text("Live")
    expect(page.locator("#notice")).to_be_empty()
