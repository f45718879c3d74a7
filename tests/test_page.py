"""The offline page, driven in headless Chromium as a user would drive it."""

import itertools
import math
import shutil
from urllib.parse import quote

import numpy as np
import pytest
from click.testing import CliRunner

import factorix as fx
from factorix.cli import main
from networks import BIF, example, random_network

MARKUP = ["</script><img src=x onerror=alert(1)>", "a=b&c #%41+é", "__proto__", "$script <!-- \"'"]
METERS = "() => [...document.querySelectorAll('[role=meter]')].map(m => [m.ariaLabel, m.ariaValueNow])"


@pytest.fixture(scope="module")
def browser_tab():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (program := shutil.which("chromium")):
        pytest.skip("needs Chromium")
    with playwright.sync_playwright() as driver:
        flags = ["--host-resolver-rules=MAP * ~NOTFOUND", "--disable-gpu", "--disable-software-rasterizer"]
        browser = driver.chromium.launch(executable_path=program, args=flags)
        yield browser.new_page(offline=True)
        browser.close()


@pytest.fixture
def visit(browser_tab, tmp_path):
    """Opens a model's page. Afterwards, nothing but the page was asked for, and nothing went wrong in it."""
    tab, requests, errors, pages = browser_tab, [], [], []
    listeners = {"request": lambda request: requests.append(request.url)}
    listeners |= {event: lambda error: errors.append(error) for event in ("pageerror", "console", "dialog")}
    for event, listener in listeners.items():
        tab.on(event, listener)

    def open_(model, address="", width=1280, **options):
        path = tmp_path / f"{len(pages)}.html"
        path.write_text(model, encoding="utf-8") if isinstance(model, str) else fx.draw(model, path, **options)
        pages.append(path.as_uri())
        tab.set_viewport_size({"width": width, "height": 800})
        tab.goto(pages[-1] + address)
        return tab

    yield open_
    for event, listener in listeners.items():
        tab.remove_listener(event, listener)
    assert {each.partition("#")[0] for each in requests} == set(pages)
    assert not errors


def click(tab, name, state):
    tab.get_by_label(f"{name} = {state}", exact=True).click()


def url(tab):
    """Return the page's address once the browser has it too, which is a moment after a click."""
    own = tab.evaluate("location.href")
    tab.wait_for_url(lambda known: known == own)
    return own


def assert_shows(tab, model, evidence, **soft):
    marginals = fx.infer(model, evidence, method="jtree", **soft).marginals()
    expected = {f"{key} = {s}": p for key in marginals for s, p in zip(model.states(key), marginals[key])}
    assert {label: float(p) for label, p in tab.evaluate(METERS)} == pytest.approx(expected, abs=1e-9)


def address(evidence):
    return "#" + "&".join(f"{quote(str(k), safe='')}={quote(str(s), safe='')}" for k, s in evidence.items())


@pytest.mark.parametrize("name", ["alarm", "hepar2", "win95pts"])
def test_posteriors_equal_pythons(visit, shared, name):
    model = fx.load(shared / "data" / "bn" / f"{name}.bif")
    *linked, clicked = list(fx.sample(model, 1, seed=1).iloc[0].items())[::5]
    tab = visit(model, address(dict(linked)))
    assert_shows(tab, model, dict(linked))
    click(tab, *clicked)
    assert_shows(tab, model, dict([*linked, clicked]))


def test_clicks_keys_and_the_address_keep_in_step(visit):
    model = example()
    tab = visit(model)
    assert_shows(tab, model, {})
    click(tab, "C", "c0")
    assert url(tab).endswith("#C=c0")
    assert f"{math.exp(fx.infer(model, {'C': 'c0'}).log_z):.1%}" in tab.inner_text("#probability")
    tab.get_by_role("button", name="A: a0").focus()
    tab.keyboard.press("ArrowDown")
    tab.keyboard.press("Enter")
    assert url(tab).endswith("#C=c0&A=a1")
    assert_shows(tab, model, {"C": "c0", "A": "a1"})
    click(tab, "C", "c0")
    assert_shows(tab, model, {"A": "a1"})
    assert url(tab).endswith("#A=a1")
    tab.go_back()
    tab.get_by_role("button", name="Clear C = c0").wait_for()
    assert_shows(tab, model, {"C": "c0", "A": "a1"})
    tab.goto(url(tab).partition("#")[0] + "#B=b1&D=d&A=%zz&C=c0&C=c1")
    tab.get_by_text("two states").wait_for()
    assert tab.inner_text("#alert").count("left out") == 3
    assert_shows(tab, model, {"B": "b1"})


def test_the_next_tests_are_ranked_as_in_python(visit):
    model = example()
    tab = visit(model, "#C=c1")
    tab.select_option("#target", label="A")
    assert tab.inner_text("#tests button") == "B"
    nats = float(tab.get_attribute("#tests span", "data-nats"))
    assert nats == pytest.approx(fx.value_of_information(model, "A", {"C": "c1"})["B"], abs=1e-9)
    share = nats / fx.infer(model, {"C": "c1"}).marginal("A").entropy()
    assert float(tab.inner_text("#tests span")) == pytest.approx(share, rel=0.05)  # it is small enough to have no %


def test_impossible_findings_are_explained_and_undone(visit):
    model = fx.BayesianNetwork({"A": [0.5, 0.5], "B": np.eye(2), "C": [0.3, 0.7], "D": [1, 0]}, {"B": ["A"]})
    tab = visit(model, "#C=0&A=0")
    click(tab, "B", 1)
    assert "rules out A = 0 and B = 1 together" in tab.inner_text("#alert")
    assert {p for _, p in tab.evaluate(METERS)} == {None}
    tab.click("#undo")
    assert_shows(tab, model, {"C": 0, "A": 0})
    click(tab, "D", 1)
    tab.click("#alert button")
    assert_shows(tab, model, {"C": 0, "A": 0})


def test_structured_factors_soft_evidence_and_findings_beyond_the_range_of_floats(visit):
    bits = [fx.Var(3 * k, 2) for k in range(12)]
    model = fx.FactorGraph([fx.Factor.parity(bits), *(fx.Factor([bit], [3, 1e-200]) for bit in bits)])
    evidence, soft = {0: 1, 3: 1, 6: 1}, {9: [0.2, 0.9]}
    tab = visit(model, evidence=evidence, likelihood=soft)
    assert_shows(tab, model, evidence, likelihood=soft)
    tab.click("#clear")
    assert url(tab).endswith("#&")
    tab.reload()
    assert_shows(tab, model, {}, likelihood=soft)


def test_names_stay_text_on_a_phone_and_in_a_notebook(visit):
    model = random_network(0, MARKUP, MARKUP)
    model.annotations.model.title = model.annotations[MARKUP[0]].comment = MARKUP[0]
    tab = visit(model, width=360)
    evidence = {name: model.states(name)[1] for name in MARKUP[:3]}
    for finding in evidence.items():
        click(tab, *finding)
    assert url(tab).count("&") == 2
    tab.reload()
    assert_shows(tab, model, evidence)
    assert tab.title() == MARKUP[0]
    assert tab.evaluate("[document.images.length, document.documentElement.scrollWidth]") == [0, 360]
    frame = visit("<meta charset=utf-8>" + model._repr_html_()).frames[1]
    click(frame, MARKUP[0], evidence[MARKUP[0]])
    assert_shows(frame, model, {MARKUP[0]: evidence[MARKUP[0]]})


def test_search_pan_zoom_and_a_files_own_layout(visit):
    model = example()
    for name, position in {"A": (90, 50), "B": (10, 50), "C": (50, 0)}.items():
        model.annotations[name].position = position
    model.annotations["A"].title = "Altitude"
    tab = visit(model)
    card = tab.get_by_role("group", name="Altitude")
    a, b, c = (each.bounding_box() for each in tab.locator(".card").all())
    assert b["x"] + b["width"] < a["x"]
    assert c["y"] + c["height"] < a["y"] or c["x"] + c["width"] < a["x"]
    tab.mouse.move(a["x"] + 50, a["y"] + 45)
    tab.mouse.down()
    tab.mouse.move(a["x"] + 10, a["y"] + 45)
    tab.mouse.up()
    assert card.bounding_box()["x"] == pytest.approx(a["x"] - 40, abs=1)
    assert "#" not in url(tab)
    tab.click("#out")
    assert card.bounding_box()["width"] < a["width"]
    tab.fill("#search", "altit")
    assert tab.locator(".card:not(.unmatched) h2").all_inner_texts() == ["Altitude"]


def test_long_names_are_shown_whole_and_a_card_too_small_to_read_is_magnified(visit):
    states = ["does not match the threat", "MATCHES WELL"]
    names = [f">=24,500 Proxy Log Entries {k}" for k in range(40)]
    tab = visit(model := fx.BayesianNetwork(dict.fromkeys(names, (0.25, 0.75)), states=dict.fromkeys(names, states)))
    is_cut = "parts => parts.some(p => p.scrollWidth > p.clientWidth || p.scrollHeight > p.clientHeight + 2)"
    assert not tab.eval_on_selector_all(".card h2, .card button", is_cut)
    tab.click("#out")
    click(tab, names[7], states[0])
    assert [tab.inner_text("#lens h2"), tab.inner_text("#lens span")] == [names[7], "100%"]
    assert_shows(tab, model, {names[7]: states[0]})


def test_options_have_the_utilities_that_decide_gives_or_none(visit):
    diagram = fx.InfluenceDiagram(
        {"oil": [0.7, 0.3], "report": [[[1, 0, 0], [0, 0.8, 0.2]], [[1, 0, 0], [0, 0.1, 0.9]]]},
        parents={"report": ["oil", "test"], "drill": ["report"], "cost": ["test"], "gain": ["oil", "drill"]},
        decisions={"test": ["no", "yes"], "drill": ["no", "yes"]},
        utilities={"cost": [0, -25], "gain": [[0, -70], [0, 200]]},
        weights={"cost": 2},
    )
    tab = visit(diagram)

    def shown():
        return [float(each.get_attribute("data-utility")) for each in tab.locator("[data-utility]").all()]

    def worth(decision, evidence):
        return pytest.approx(list(fx.decide(diagram, evidence).utilities(decision).values()), abs=1e-9)

    assert [shown()[:2], shown()[2:]] == [worth("test", {}), worth("drill", {})]
    click(tab, "oil", 0)
    assert shown() == []  # the policy for drilling was made without knowing this
    click(tab, "oil", 0)
    click(tab, "test", "yes")
    click(tab, "report", 2)
    assert shown() == worth("drill", {"test": "yes", "report": 2})


def test_a_page_is_refused_with_the_size_or_for_names_that_an_address_confuses(tmp_path):
    dense = fx.FactorGraph.pairwise(np.ones((22, 2)), list(itertools.combinations(range(22), 2)), [[2, 1], [1, 2]])
    with pytest.raises(fx.TooLarge, match=r"circuit has .*\d.* terms"):
        fx.draw(dense, tmp_path / "page.html")
    with pytest.raises(fx.InvalidInput, match="spelt '1'"):
        fx.draw(fx.BayesianNetwork({1: [1.0], "1": [1.0]}), tmp_path / "page.html")
    assert not list(tmp_path.iterdir())


def test_the_command_writes_the_same_page(tmp_path):
    (model := tmp_path / "model.bif").write_text(BIF)
    assert CliRunner().invoke(main, ["draw", str(model), str(tmp_path / "model.html")]).exit_code == 0
    assert (tmp_path / "model.html").read_text(encoding="utf-8") == fx.draw(fx.load(model)).page.html


def test_a_page_keeps_the_tables_of_when_it_was_drawn():
    model = example()
    picture, before = fx.draw(model), fx.draw(model).page.html
    model.factors[0].values[:] = 0.5
    assert picture.page.html == before != fx.draw(model).page.html
