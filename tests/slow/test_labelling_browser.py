"""The labelling page in a headless Chromium."""

import os
import signal
import subprocess
import sys
import time
from urllib.parse import urljoin, urlsplit

import pytest

from jevsim.evals.cases.cases import Case, CaseTurn
from jevsim.evals.labelling.queues import editing_queue, new_row
from scripts.chromium import HOW_TO_INSTALL, find_chromium, open_chromium
from tests.evals.labelling.queues import REASON, RUBRIC, Tab, column, make_queue
from tests.evals.labelling.test_answers import LEVELS, sampled

webdriver = pytest.importorskip("selenium.webdriver")
WebDriverWait = pytest.importorskip("selenium.webdriver.support.wait").WebDriverWait

MARKUP = '<img src=x onerror="document.title=1"><script>document.title=1</script> &amp; <b>bold</b>'
LAPTOP, NARROW, PHONE = (1280, 720), (683, 720), (360, 700)
# A little over the time for which the page ignores a label for a new check.
READING_S = 0.55


class Page:
    def __init__(self, browser):
        self.browser = browser

    def wait_for(self, selector, text=""):
        script = """return document.body.ariaBusy === "false" &&
            Boolean(document.querySelector(arguments[0])?.textContent.includes(arguments[1]))"""
        wait = WebDriverWait(self.browser, 20, 0.05)
        wait.until(lambda b: b.execute_script(script, selector, text), f"{selector}: {text}")

    def open(self, url, size=LAPTOP):
        metrics = {"width": size[0], "height": size[1], "deviceScaleFactor": 1, "mobile": False}
        self.browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)
        self.browser.get(url)
        self.wait_for("#count", " of ")

    def type(self, keys):
        webdriver.ActionChains(self.browser).send_keys(keys).perform()

    def press(self, keys, selector, text=""):
        time.sleep(READING_S)
        self.type(keys)
        self.wait_for(selector, text)

    def click(self, target, selector, text=""):
        time.sleep(READING_S)
        self.find(target).click()
        self.wait_for(selector, text)

    def find(self, selector):
        return self.browser.find_element("css selector", selector)

    def run(self, script, *arguments):
        return self.browser.execute_script(script, *arguments)

    def select(self, selector, words):
        """Drag the mouse over some words."""
        time.sleep(READING_S)
        left, right, y = self.run(
            """const node = document.querySelector(arguments[0]).firstChild;
            const range = new Range();
            const start = node.data.indexOf(arguments[1]);
            range.setStart(node, start);
            range.setEnd(node, start + arguments[1].length);
            const box = range.getBoundingClientRect();
            return [box.left + 1, box.right - 1, box.top + box.height / 2].map(Math.round)""",
            selector,
            words,
        )
        actions = webdriver.ActionChains(self.browser, duration=0)
        mouse = actions.w3c_actions.pointer_action
        mouse.move_to_location(left, y).pointer_down().move_to_location(right, y).pointer_up()
        actions.perform()

    def shows(self, subject):
        """Whether the element or range of a JavaScript expression starts in sight."""
        return self.run(
            f"""const box = {subject}.getBoundingClientRect();
            const frame = document.querySelector("#panes") ?? document.querySelector("main");
            const main = frame.getBoundingClientRect();
            return box.top >= main.top && box.top + 16 <= main.bottom"""
        )

    def width(self):
        parts = "[...document.querySelectorAll('html, main, #panes')]"
        return max(self.run(f"return {parts}.map((part) => part.scrollWidth)"))


@pytest.fixture(scope="module")
def browser():
    if not find_chromium():
        pytest.skip(HOW_TO_INSTALL)
    with open_chromium() as browser:
        yield browser


@pytest.fixture
def page(browser):
    yield Page(browser)
    for handle in browser.window_handles[1:]:
        browser.switch_to.window(handle)
        browser.close()
    browser.switch_to.window(browser.window_handles[0])
    browser.get("about:blank")
    browser.get_log("browser")


@pytest.fixture
def serve(tmp_path):
    started = []
    home = dict.fromkeys(("HOME", "XDG_CONFIG_HOME", "APPDATA"), str(tmp_path))

    def start(queue, port=0):
        process = subprocess.Popen(
            [sys.executable, "-m", "jevsim", "label", queue, "--port", str(port)],
            stdout=subprocess.PIPE,
            text=True,
            env=os.environ | home | {"LOGNAME": "ana"},
        )
        started.append(process)
        return process, process.stdout.readline().split()[-1]

    yield start
    for process in started:
        with process:
            process.kill()


def queue_of(folder, *cases):
    with editing_queue(folder / "queue.csv") as queue:
        for case in cases:
            queue.add(new_row(case.id, "r", 1, case=case, rubric=RUBRIC))
    return folder / "queue.csv"


def test_an_hour_in_short(tmp_path, page, serve):
    queue, browser = make_queue(tmp_path, text=MARKUP), page.browser
    process, url = serve(queue)
    page.open(url)
    page.wait_for("[data-column=output]", MARKUP)
    assert browser.find_elements("css selector", "main img, main script, main b") == []
    page.press("v", "#case-id", "000")
    page.press("nfull of <b>puff</b>\n", "#saved", "Note saved")
    page.press("f", "#case-id", "001")
    assert column(queue, "expected") == ["fail", "", "", ""]
    page.press("b", "#case-id", "000")
    page.press("c", "#count", "0 of 4")
    assert column(queue, "expected") == [""] * 4
    page.press("p", "#case-id", "001")
    time.sleep(READING_S)
    page.run("document.dispatchEvent(new KeyboardEvent('keydown', {key: 'f', repeat: true}))")
    page.press("p", "#count", "2 of 4")
    page.press("m", "#my-labels q", "full of <b>puff</b>")
    page.press("l", "#case-id", "002")
    assert REASON not in browser.page_source
    assert browser.get_log("browser") == []

    process.kill()
    process.wait()
    page.press("u", "#notices", "Not saved")
    process, _ = serve(queue, urlsplit(url).port)
    page.press("u", "#case-id", "003")
    page.press("2", "#done", "All 4 checks")
    assert column(queue, "expected") == ["pass", "pass", "unsure", "fail"]

    page.press("r", "#reveal-all")
    page.click("#reveal-all", "#differing", "001")
    page.click("#differing button", "#revealed", REASON)
    page.press("f", "#revealed", "before the verdict was seen")
    assert column(queue, "revisedFrom") == ["", "pass", "", ""]
    loaded = page.run("return performance.getEntriesByType('resource').map(r => r.name)")
    assert all(name.startswith(url) for name in loaded)
    process.send_signal(signal.SIGINT)
    assert "4 of 4 labelled: 2 fail, 1 pass, 1 unsure." in process.communicate()[0]
    assert (process.returncode, list(tmp_path.glob(".*"))) == (0, [])


def test_a_note_begun_with_a_label_is_kept_and_its_letters_label_nothing(tmp_path, page, serve):
    queue = make_queue(tmp_path)
    process, url = serve(queue)
    page.open(url)
    time.sleep(READING_S)
    process.send_signal(signal.SIGSTOP)
    page.type("fnpuff ")
    WebDriverWait(page.browser, 20).until(lambda _: page.find("#waiting").is_displayed())
    process.send_signal(signal.SIGCONT)
    page.wait_for("#saved", "Saved fail")
    assert not page.find("#waiting").is_displayed()
    page.type("up front\n")
    page.wait_for("#case-id", "001")

    # These keys come in the very moment in which the next check is drawn.
    on_next_check = """const keys = arguments[0];
        new MutationObserver((_, observer) => {
            observer.disconnect();
            for (const key of keys) document.dispatchEvent(new KeyboardEvent("keydown", {key}));
        }).observe(document.querySelector("main"), {childList: true})"""
    page.run(on_next_check, "fn")
    page.press("p", "#count", "2 of 4")
    page.type("fluff\n")
    page.wait_for("#case-id", "002")
    page.press("oof", "#saved", "Not labelled")
    assert column(queue, "expected") == ["fail", "pass", "", ""]
    assert column(queue, "note") == ["puff up front", "fluff", "", ""]


def test_two_reviewers_dispute_and_settle_at_phone_width(tmp_path, page, serve):
    queue, browser = make_queue(tmp_path, count=2, text="unbroken" * 60), page.browser
    ana = browser.current_window_handle
    page.open(serve(queue)[1], PHONE)
    browser.switch_to.new_window("tab")
    page.open(serve(queue)[1], PHONE)
    bob = browser.current_window_handle
    page.wait_for("#case-id", "001")
    browser.switch_to.window(ana)
    page.click("#choices [data-tone=pass]", "#held", "1 check left")

    browser.switch_to.window(bob)
    page.click("#to-settings", "#settings[open]")
    page.find("#reviewer").clear()
    page.find("#reviewer").send_keys("bob")
    page.find("#second").click()
    page.click("#close", "#to-settings", "bob")
    assert page.width() <= PHONE[0]
    page.click("#choices [data-tone=fail]", "#case-id", "000")
    page.click("#choices [data-tone=fail]", "#done")
    assert not page.find("#disputed").is_displayed()
    assert column(queue, "expected") == ["disputed", "fail"]
    page.click("#to-review", "#pairs", "0 of 1")
    page.click("#disputes button", "#revealed", "ana: pass")
    page.click("#choices [data-tone=fail]", "#review")

    browser.switch_to.window(ana)
    page.click("#to-mine", "#my-labels", "000")
    page.click("#my-labels button", "#settled", "bob settled this as “fail”")
    page.press("p", "#overturn[open]", "bob settled")
    page.press("p\n", "#overturn:not([open])")
    assert column(queue, "expected")[0] == "fail"
    page.press("p", "#overturn[open]")
    page.click("#replace", "#mine")
    assert column(queue, "expected")[0] == "pass"


def test_a_reviewer_is_the_same_in_a_new_tab_after_a_restart(tmp_path, page, serve):
    queue = make_queue(tmp_path)
    process, url = serve(queue)
    page.open(url)
    page.press("?", "#settings[open]")
    page.find("#reviewer").clear()
    page.find("#reviewer").send_keys("Bea\n")
    page.wait_for("#to-settings", "Bea")
    page.press("p", "#case-id", "001")
    page.browser.refresh()
    page.wait_for("#case-id", "001")
    process.kill()
    process.wait()
    page.browser.switch_to.new_window("tab")
    url = serve(queue)[1]
    page.open(url)
    assert (page.find("#to-settings").text, page.find("#case-id").text) == ("Bea", "001")
    page.press("b", "#case-id", "000")
    page.browser.get(urljoin(url, "/"))
    assert "Open the whole address" in page.browser.page_source


@pytest.mark.parametrize("size", [LAPTOP, PHONE])
def test_the_judged_reply_is_in_view_with_the_calls_after_it(tmp_path, page, serve, size):
    booking = {
        "reservation": "LU15PA",
        "flights": [{"from": "JFK", "to": "SEA", "cabin": "economy"}],
    }
    transfer = {"name": "transfer_to_human_agents", "input_parameters": booking}
    turns = [CaseTurn(role, f"Turn {n}") for n in range(15) for role in ("user", "assistant")]
    turns += [CaseTurn("assistant", "I can't."), CaseTurn("assistant", "", tools_called=[transfer])]
    page.open(serve(queue_of(tmp_path, Case(id="a", output="I can't.", turns=turns)))[1], size)
    assert "I can't." in page.find(".judged").text
    assert page.shows("document.querySelector('.judged')")
    assert page.shows("document.querySelector('[data-role=tool]')")
    assert '\n  "reservation": "LU15PA"' in page.find("[data-role=tool] .text").get_property(
        "textContent"
    )
    assert page.width() <= size[0]


@pytest.mark.parametrize("size", [LAPTOP, NARROW])
def test_selected_words_are_found_counted_and_scrolled_to(tmp_path, page, serve, size):
    sources = ["Gate 15 is closed."] * 25 + [
        "Booking LU15PA.",
        "お客様の予約番号です。",
        "LU15PA again",
    ]
    case = Case(id="a", output="Yours is LU15PA. 予約番号を確認", context=sources)
    page.open(serve(queue_of(tmp_path, case))[1], size)
    marked = "return [...CSS.highlights.get('match')].map(String)"
    for words, count in (("LU15PA", 2), ("予約番号", 1)):
        page.select(".judged .text", words)
        page.wait_for("#find-count", f"1 of {count}")
        assert page.run(marked) == [words] * count
        assert page.shows("[...CSS.highlights.get('current')][0]")
        page.click("#find-close", "#find[hidden]")
        time.sleep(READING_S)
        assert page.shows("document.querySelector('.judged .text')")
    page.press("/gate\n", "#find-count", "2 of 25")


def test_a_list_keeps_its_place_and_its_filter(tmp_path, page, serve):
    queue = make_queue(tmp_path, count=30)
    tab = Tab(queue)
    for number in range(30):
        tab.label(f"{number:03}", "unsure", note="odd" if number % 2 else "")
    page.open(serve(queue)[1])
    page.press("r", "#unsure")
    page.click("#unsure li:nth-child(21) button", "#case-id", "020")
    page.press("r", "#unsure")
    assert page.shows("document.activeElement")
    page.press("\n", "#case-id", "020")
    page.press("m", "#my-labels")
    page.press("/odd\n\n", "#case-id", "029")
    page.press(webdriver.Keys.RIGHT, "#case-id", "027")
    page.press("m", "#my-labels")
    assert len(page.browser.find_elements("css selector", "li:not([hidden])")) == 15


def test_a_score_is_graded_by_its_levels_own_digits(cli, tmp_path, page, serve):
    sampled(cli, "queue.csv", "score", LEVELS)
    queue = tmp_path / "queue.csv"
    page.open(serve(queue)[1])
    page.press("p", "#count", "0 of 12")
    page.press("4", "#count", "1 of 12")
    page.click("#choices button", "#count", "2 of 12")
    page.press("b", "#choices [aria-pressed=true]", "1")
    page.press("v", "#revealed", "Judge: ")
    assert column(queue, "answer")[:3] == ["4", "1", ""]
