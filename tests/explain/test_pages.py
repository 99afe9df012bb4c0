"""The pages, in Chromium and in Firefox."""

import itertools
import json
import os
from pathlib import Path

import numpy as np
import pytest
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.support.wait import WebDriverWait
from selenium_axe_python import Axe

import symvqa
from symvqa.datasets.predictions import Prediction
from symvqa.datasets.scene_files import SceneFile
from symvqa.evaluation import ModuleOutput, attention, faithfulness
from symvqa.evaluation.accuracy import score_predictions
from symvqa.evaluation.summary import RunSettings, summarise
from symvqa.evaluation.system import System
from symvqa.evaluation.true_scenes import TrueScenes
from symvqa.explain import trace
from symvqa.explain.report import report_page
from tests.explain import browsers

RECORD = json.loads((Path(__file__).parents[2] / "examples" / "scene.json").read_text())["scenes"][0]
COUNTED = "the(blue) | relate(left) | filter(red) | count"
HOSTILE = '<img src=x onerror="document.title=1">$x$[/b]:cat:\x1b[2J'
PHONE = 320


@pytest.fixture(scope="module", params=["chromium", "firefox"])
def browser(request):
    if not all(browsers.programs(request.param)):
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(
            f"{request.param} or its driver is absent"
        )
    with browsers.start(request.param) as started:
        yield started


class Page:
    """Opened on a small phone. It must fit, load nothing and make no element of HOSTILE."""

    def __init__(self, browser, path, html):
        path.write_text(html, "utf-8")
        self.browser = browser
        browsers.resize(browser, PHONE)
        browser.get(path.as_uri())
        assert self.value("[performance.getEntriesByType('resource').length, document.images.length]") == [
            0,
            0,
        ]
        assert self.fits()

    def value(self, expression):
        return self.browser.execute_script(f"return {expression}")

    def each(self, selector, expression):
        return self.value(f"[...document.querySelectorAll('{selector}')].map(e => {expression})")

    def one(self, selector):
        return self.browser.find_element("css selector", selector)

    def fits(self):
        return self.value("document.documentElement.scrollWidth <= document.documentElement.clientWidth")

    def visited(self, *keys):
        focused = "document.activeElement.id || document.activeElement.textContent.trim()"
        return [ActionChains(self.browser, 0).send_keys(key).perform() or self.value(focused) for key in keys]

    def comes_to(self, selector, expression, expected):
        WebDriverWait(self.browser, 20, 0.02).until(lambda _: self.each(selector, expression) == expected)

    def violations(self):
        """Of every rule that axe-core applies by default, which has WCAG 2.1 AA."""
        (axe := Axe(self.browser)).inject()
        return {rule["id"]: rule["nodes"][0]["html"] for rule in axe.run()["violations"]}


@pytest.fixture(scope="module")
def traced():
    boxes = ([20 * k, 10, 20 * k + 18, 40] for k in itertools.count())
    objects = [entity | {"id": HOSTILE, "box": next(boxes)} for entity in RECORD["objects"]]
    image, scene = np.full((80, 120, 3), 255, np.uint8), symvqa.read_scenes([{"objects": objects}])[0]
    return trace(f"{COUNTED}  # {HOSTILE}", scene, image=image, question=HOSTILE)


def test_a_trace_can_be_read_and_walked(browser, traced, tmp_path):
    assert "\x1b" not in traced.text() + traced.html() and "[/b]:cat:" in traced.text()
    page = Page(browser, tmp_path / "trace.html", traced.html())
    assert page.one("h1").text.startswith("<img src=x")
    assert page.each(".sv-program", "e.textContent")[0].startswith(f"{COUNTED}  # <img")
    assert sorted(page.each("#trace-veil-4 [opacity]", "+e.getAttribute(`opacity`)")) == [0.8, 1]
    paper = {"chrome": "rgb(255, 255, 255)", "firefox": "rgb(18, 21, 27)"}[browser.name]
    assert page.each("body", "getComputedStyle(e).backgroundColor") == [paper]
    assert page.violations() == {}

    stops = page.visited(Keys.RIGHT, "j", Keys.END, Keys.UP, Keys.TAB, Keys.ENTER, Keys.HOME)
    assert stops == ["trace-1", "trace-2", "trace-5", "trace-4", "#3", "trace-3", "trace-1"]
    page.one(".sv-blamed").click()
    assert page.value("document.activeElement.id") == "trace-4"


def test_a_line_of_the_program_does_not_break_between_a_word_and_its_bracket(browser, tmp_path):
    program = "scene" + "".join(f" | filter({word})" for word in ("red", "metal", "cube", "large") * 3)
    page = Page(browser, tmp_path / "long.html", trace(program, symvqa.read_scenes([RECORD])[0]).html())
    bracket = "(r => (r.selectNode(e.nextSibling), r.getBoundingClientRect()))(new Range())"
    gap = f"{bracket}.left - e.getBoundingClientRect().right"
    assert page.each('.sv-word:not([data-steps="#1"])', gap) == pytest.approx([0] * 12, abs=1)
    assert page.each(".sv-program", "e.textContent") == [program]


def test_rows_and_outlines_are_linked_and_a_picture_enlarges(browser, traced, tmp_path):
    page, lit = Page(browser, tmp_path / "trace.html", traced.html()), "e.localName + e.dataset.object"
    page.value("document.querySelector(`#trace-4 li[data-object='1']`).focus()")
    page.comes_to(".sv-on", lit, ["g1", "g1", "li1"])
    page.each("#trace-4", "e.scrollIntoView()")
    ActionChains(browser, 0).move_to_element(page.one("#trace-4 .sv-label[data-object='0']")).perform()
    page.comes_to(".sv-on", lit, ["g0", "g0", "li0"])
    # Whatever the picture's colour, one of an outline's two strokes stands out from it.
    assert page.each("#trace-4 .sv-box:not(.sv-on) rect", "getComputedStyle(e).stroke") == [
        "rgb(18, 21, 27)",
        "rgb(255, 201, 51)",
    ]

    small = page.one("#trace-4 .sv-figure").size["width"]
    page.one("#trace-4 .sv-enlarge").click()
    assert page.one("#trace-4 .sv-figure").size["width"] > 2.5 * small and page.fits()
    page.visited(Keys.ESCAPE)
    assert page.one("#trace-4 .sv-figure").size["width"] == small


def test_two_views_leave_a_notebooks_page_as_it_is(browser, traced, tmp_path):
    html = f"<!doctype html><meta charset=utf-8><p>outside</p>{traced._repr_html_()}{traced._repr_html_()}"
    page = Page(browser, tmp_path / "notebook.html", html)
    assert page.each(".sv-step", "e.checkVisibility()") == [True] * 10
    assert page.each("body > p", "getComputedStyle(e).marginTop") == ["16px"]


@pytest.fixture(scope="module")
def crowded(data):
    """Of the photographs with the most annotated boxes, the traces of a count of the smallest twenty."""
    photographs = json.loads((data / "gqa" / "annotated_images.json").read_text())
    traces = []
    for photograph in sorted(photographs, key=lambda each: -len(each["annotation"]["bboxes"]))[:2]:
        boxes = sorted(photograph["annotation"]["bboxes"], key=lambda b: (b[2] - b[0]) * (b[3] - b[1]))
        objects = [{"box": box, "confidence": 0.9 if at < 20 else 0.3} for at, box in enumerate(boxes)]
        image = data / "gqa" / "images" / photograph["data_path"]
        traces.append(
            trace("count(scene)", symvqa.read_scenes([{"objects": objects}])[0], image=image, facts=False)
        )
    return traces


def test_no_label_covers_another_on_real_photographs(browser, crowded, tmp_path):
    for number, traced in enumerate(crowded):
        page, counted = Page(browser, tmp_path / f"{number}.html", traced.html()), traced.steps[0].answer
        assert len(counted) == 20
        for width, figure in itertools.product((PHONE, 1280), (".sv-scene", "#trace-1")):
            browsers.resize(browser, width)
            assert {*page.each(f"{figure} .sv-label.sv-likely", "+e.dataset.object")} == {*counted}
            [frame], labels, texts = (
                np.array(
                    page.each(
                        f"{figure} {part}", "(r => [r.x, r.y, r.right, r.bottom])(e.getBoundingClientRect())"
                    )
                )
                for part in (".sv-figure", ".sv-label rect", ".sv-label text")
            )
            apart = (labels[:, None, :2] >= labels[:, 2:] - 0.5).any(-1)
            assert (apart | apart.T | np.eye(len(labels), dtype=bool)).all()
            assert (labels[:, :2] >= frame[:2] - 1).all() and (labels[:, 2:] <= frame[2:] + 1).all()
            assert (texts[:, 0] >= labels[:, 0] - 1).all() and (texts[:, 2] <= labels[:, 2] + 1).all()
            assert (labels[:, 3] - labels[:, 1] >= 12).all()


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    questions = [{"program_text": COUNTED, "question": HOSTILE, "answer": 1, "image_index": 0}] * 3
    (path := tmp_path_factory.mktemp("report") / "q.json").write_text(json.dumps(questions))
    first, second, *rest = RECORD["objects"]
    true = RECORD | {"objects": [first, second | {"color": "brown"}, *rest]}
    files, scenes = [symvqa.read_questions(path)], SceneFile([RECORD], "clevr")
    report = score_predictions(files, [[Prediction("2", 0.8)] * 3])
    report.marks.scene[:] = 0
    summary = summarise(report, RunSettings(["q.json"]), None) | {"mistakes": [{"fault": "perception"}] * 3}
    output = ModuleOutput("difference", [[0, 0, 1, 1]], [0.1], [[0, 0, 1, 1]])
    summary["metrics"] |= {"faithfulness": faithfulness([[output]]), "attention": attention([[output]])}
    truth = TrueScenes(SceneFile([true], "clevr"), scenes)
    return report_page(summary, report, System(scenes), {"questions": HOSTILE}, truth=truth)


def test_an_evaluations_page(browser, report, tmp_path):
    page = Page(browser, tmp_path / "report.html", report)
    assert "precision: unavailable, because nothing was attended to" in page.one("#scores").text
    assert len(page.each("#reliability circle", "1")) == 1
    stops = page.visited(*[Keys.TAB] * 3, Keys.ENTER, Keys.TAB, Keys.ENTER)
    assert stops[4].startswith("<img src=x")
    assert page.one("#mistake-1 .sv-answer").text.split() == ["Wrong:", "2", "The", "answer", "is", "1."]
    assert (
        page.one("#mistake-1 .sv-verdict").text
        == "Object 1 was seen as red and is brown, so step #4 goes wrong."
    )
    assert page.one("#mistake-1").size["height"] < 2.5 * 640
    assert page.visited(Keys.RIGHT, Keys.END) == ["mistake-1-1", "mistake-1-5"]
    assert 0 <= page.each("#mistake-1 .sv-back", "e.getBoundingClientRect().top + 1")[0] < 2
    assert page.fits() and page.violations() == {}
    for width in (360, 800, 1200):
        browsers.resize(browser, width)
        assert not any(page.each(".sv-table", "e.scrollWidth > e.clientWidth"))


def test_there_are_three_ways_back_from_a_mistake(browser, report, tmp_path):
    page = Page(browser, tmp_path / "report.html", report)
    for leave in (
        browser.back,
        lambda: page.visited(Keys.ESCAPE),
        lambda: page.one("[open] .sv-back").click(),
    ):
        page.one("#mistake-1 > summary").click()
        page.one("#mistake-2 > summary").click()
        page.one("#mistake-2 .sv-verdict a").click()
        assert page.value("document.activeElement.id") == "mistake-2-4"
        leave()
        page.comes_to(".sv-mistake", "e.open", [False] * 3)
        assert browser.current_url == (tmp_path / "report.html").as_uri()
        assert page.value("document.activeElement.parentElement.id") == "mistake-2"
        assert 0 <= page.value("document.activeElement.getBoundingClientRect().top") < 640
    browser.forward()
    page.comes_to(".sv-mistake", "e.open", [False, True, False])
    browser.refresh()
    page.comes_to(".sv-mistake", "e.open", [False, True, False])
