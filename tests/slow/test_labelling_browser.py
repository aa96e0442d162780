"""The labelling page in a headless Chromium."""

import os
import shutil
import signal
import subprocess
import sys

import pytest

from jevsim.evals.labelling.queues import read_queue
from tests.evals.labelling.queues import REASON, make_queue
from tests.evals.labelling.test_answers import LEVELS, sampled

webdriver = pytest.importorskip("selenium.webdriver")

MARKUP = '<img src=x onerror="document.title=1"><script>document.title=1</script> &amp; <b>bold</b>'
FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync"
)


def open_chromium():
    binary, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (binary and driver):
        pytest.skip("chromium and chromedriver are not on the PATH")
    options = webdriver.ChromeOptions()
    options.binary_location = binary
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    as_root = hasattr(os, "geteuid") and os.geteuid() == 0
    for flag in FLAGS.split() + ["--no-sandbox"] * as_root:
        options.add_argument(flag)
    return webdriver.Chrome(options, webdriver.ChromeService(driver))


class Page:
    def __init__(self, browser):
        self.browser = browser

    def wait_for(self, selector, text=""):
        from selenium.webdriver.support.wait import WebDriverWait

        script = """return document.body.ariaBusy === "false" &&
            Boolean(document.querySelector(arguments[0])?.textContent.includes(arguments[1]))"""
        wait = WebDriverWait(self.browser, 20, 0.05)
        wait.until(lambda b: b.execute_script(script, selector, text), f"{selector}: {text}")

    def press(self, keys, selector, text=""):
        webdriver.ActionChains(self.browser).send_keys(keys).perform()
        self.wait_for(selector, text)

    def click(self, target, selector, text=""):
        self.browser.find_element("css selector", target).click()
        self.wait_for(selector, text)


@pytest.fixture(scope="module")
def browser():
    with open_chromium() as browser:
        yield browser


@pytest.fixture
def serve():
    started = []

    def start(queue, port=0):
        words = ["label", queue, "--reviewer", "ana", "--port", str(port)]
        process = subprocess.Popen(
            [sys.executable, "-m", "jevsim", *words], stdout=subprocess.PIPE, text=True
        )
        started.append(process)
        return process, process.stdout.readline().split()[-1]

    yield start
    for process in started:
        with process:
            process.kill()


def cells(queue, name="expected"):
    return [row.get(name, "") for row in read_queue(queue).rows]


def test_an_hour_in_short(tmp_path, browser, serve):
    queue, page = make_queue(tmp_path, text=MARKUP), Page(browser)
    process, url = serve(queue)
    browser.get(url)
    page.wait_for("[data-column=output]", MARKUP)
    assert browser.find_elements("css selector", "main img, main script, main b") == []
    page.press("v", "#case-id", "000")
    page.press("nfull of puff\n", "#saved", "Note saved")
    page.press("f", "#case-id", "001")
    assert (cells(queue), cells(queue, "note")[0]) == (["fail", "", "", ""], "full of puff")
    page.press("b", "#case-id", "000")
    page.press("p", "#case-id", "001")
    browser.execute_script(
        "document.dispatchEvent(new KeyboardEvent('keydown', {key: 'f', repeat: true}))"
    )
    page.press("p", "#count", "2 of 4")
    assert REASON not in browser.page_source
    assert browser.get_log("browser") == []

    process.kill()
    process.wait()
    page.press("u", "#notices", "Not saved")
    process, _ = serve(queue, url.rpartition(":")[2])
    page.press("u", "#case-id", "003")
    page.press("2", "#done", "All 4 checks")
    assert cells(queue) == ["pass", "pass", "unsure", "fail"]

    page.press("r", "#reveal-all")
    page.click("#reveal-all", "#differing", "001")
    page.click("#differing button", "#revealed", REASON)
    page.press("f", "#revealed", "before the verdict was seen")
    assert cells(queue, "revisedFrom") == ["", "pass", "", ""]
    loaded = browser.execute_script(
        "return performance.getEntriesByType('resource').map(r => r.name)"
    )
    assert {name.rpartition("/")[0] for name in loaded} == {url}
    process.send_signal(signal.SIGINT)
    assert "4 of 4 labelled: 2 fail, 1 pass, 1 unsure." in process.communicate()[0]
    assert process.returncode == 0


def test_two_tabs_and_two_reviewers_at_phone_width(tmp_path, browser, serve):
    queue, page = make_queue(tmp_path, count=2, text="unbroken" * 60), Page(browser)
    first = browser.current_window_handle
    browser.get(serve(queue)[1])
    page.wait_for("#case-id", "000")
    browser.switch_to.new_window("tab")
    metrics = {"width": 360, "height": 700, "deviceScaleFactor": 1, "mobile": False}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)
    browser.get(serve(queue)[1])
    page.wait_for("#case-id", "000")
    second = browser.current_window_handle
    browser.switch_to.window(first)
    page.press("p", "#case-id", "001")
    browser.switch_to.window(second)
    page.click("#choices [data-tone=fail]", "#notices", "labelled elsewhere")
    assert cells(queue) == ["pass", ""]

    page.click("#to-settings", "#settings[open]")
    browser.find_element("id", "reviewer").clear()
    browser.find_element("id", "reviewer").send_keys("bob")
    browser.find_element("id", "second").click()
    page.click("#close", "#to-settings", "bob")
    widths = "return [...document.querySelectorAll('html, main')].map(e => e.scrollWidth)"
    assert max(browser.execute_script(widths)) <= 360
    page.press("f", "#case-id", "001")
    assert not browser.find_element("id", "disputed").is_displayed()
    assert cells(queue) == ["disputed", ""]
    page.press("r", "#pairs", "0 of 1")
    page.click("#disputes button", "#revealed", "ana: pass")
    page.press("f", "#review")
    assert cells(queue) == ["fail", ""]


def test_a_score_is_graded_by_its_levels_own_digits(cli, tmp_path, browser, serve):
    sampled(cli, "queue.csv", "score", LEVELS)
    queue, page = tmp_path / "queue.csv", Page(browser)
    browser.get(serve(queue)[1])
    page.wait_for("#choices", "Unsure")
    page.press("p4", "#count", "1 of 12")
    page.click("#choices button", "#count", "2 of 12")
    page.press("b", "#choices [aria-pressed=true]", "1")
    page.press("v", "#revealed", "Judge: ")
    assert cells(queue, "answer")[:3] == ["4", "1", ""]
