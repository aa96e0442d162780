"""The report's pages in a headless Chromium, by keyboard and mouse, on a laptop and a phone."""

import base64
import csv
import json
import os
from pathlib import Path

import pytest

import jevsim
from scripts.chromium import HOW_TO_INSTALL, find_chromium, open_chromium
from tests.evals.report.test_pages import case, write_lines, write_run

webdriver = pytest.importorskip("selenium.webdriver")
Keys = webdriver.Keys

MARKUP = '</script><!--<img src=x onerror="document.title=1"><script>document.title=1</script>'
FORMULA = '=HYPERLINK("x","y")'
ARABIC = "\u202bمرحبا بالعالم\u202c"  # noqa: RUF001
REPLY = "It is 🚲 day. Rides are free. Rides are free. Bye."
# How many checks have each chance of failing and each label.
GROUPS = [(60, 0.96, "fail"), (10, 0.62, "pass"), (5, 0.22, "fail"), (115, 0.02, "pass")]


def write_project():
    """A run of 190 cases. Case c70 is a missed failure with a whole conversation."""
    rows = [(chance, label) for count, chance, label in GROUPS for _ in range(count)]
    results = [case(f"c{n}", p, metadata={"team": "ab"[n % 2]}) for n, (p, _) in enumerate(rows)]
    results[70]["checks"][0]["parts"] = [
        {"id": "s3", "text": "Rides are free.", "start": REPLY.rindex("Rides"), "status": "pass"}
    ]
    results[71]["checks"][0]["reason"] = MARKUP
    cases = [{"id": f"c{n}", "input": "Hi", "output": f"Reply {n}."} for n in range(len(rows))]
    transfer = {"name": "transfer", "output": {"ticket": 12345678901234567890, "why": "x" * 60}}
    cases[70] |= {
        "output": REPLY,
        "context": [{"title": "Tariff", "content": "A ride costs €3 in Tromsø."}],
        "turns": [
            {"role": "user", "content": ARABIC},
            {"role": "assistant", "content": REPLY},
            {"role": "assistant", "content": "", "tools_called": [transfer]},
        ],
    }
    cases[71] |= {"input": MARKUP, "output": FORMULA}
    labels = [{"caseId": f"c{n}", "rubricId": "r", "expected": y} for n, (_, y) in enumerate(rows)]
    labels[70]["note"] = "Rides cost money"
    write_lines("cases.jsonl", cases)
    write_lines("labels.jsonl", [*labels, {"caseId": "c70", "rubricId": "r#s3", "label": "fail"}])
    Path("rubrics.json").write_text('[{"id": "r", "kind": "custom", "criterion": "Claims hold."}]')
    header = {"dataset": {"path": "cases.jsonl"}}
    better = [case(f"c{n}", 0.97 if y == "fail" else 0.01) for n, (_, y) in enumerate(rows)]
    write_run(better, provider={"model": "large"}, **header)
    Path("run.json").rename("better.json")
    write_run(results, **header)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, before = tmp_path_factory.mktemp("pages"), Path.cwd()
    os.chdir(folder)
    try:
        write_project()
        run = jevsim.Run.load("run.json")
        run.report("run.html")
        run.benchmark("labels.jsonl", by="team").report("benchmark.html")
        run.compare("better.json", "labels.jsonl").report("compare.html")
        run.cascade("better.json", "labels.jsonl").report("cascade.html")
    finally:
        os.chdir(before)
    return folder


@pytest.fixture(scope="module")
def browser():
    if not find_chromium():
        pytest.skip(HOW_TO_INSTALL)
    with open_chromium() as browser:
        yield browser


class Page:
    def __init__(self, browser, folder):
        self.browser, self.folder = browser, folder

    def open(self, name, fragment=""):
        self.browser.get("about:blank")
        self.browser.get((self.folder / name).as_uri() + fragment)

    def find(self, selector):
        return self.browser.find_element("css selector", selector)

    def texts(self, selector):
        script = "return [...document.querySelectorAll(arguments[0])].map((x) => x.textContent)"
        return self.browser.execute_script(script, selector)

    def until(self, condition, what):
        from selenium.webdriver.support.wait import WebDriverWait

        WebDriverWait(self.browser, 20, 0.05).until(lambda _: condition(), what)

    def shows(self, selector, text):
        self.until(lambda: self.find(selector).text == text, f"{selector}: {text}")

    def press(self, *keys):
        webdriver.ActionChains(self.browser).send_keys(*keys).perform()

    def choose(self, menu, value):
        from selenium.webdriver.support.select import Select

        Select(self.find(f"#{menu}")).select_by_value(value)

    def export(self, form, to):
        allowed = {"behavior": "allow", "downloadPath": str(to)}
        self.browser.execute_cdp_cmd("Browser.setDownloadBehavior", allowed)
        self.find(f"#{form}").click()
        path = to / f"checks.{form}"
        self.until(lambda: path.exists() and path.stat().st_size, "the download")
        return path

    def overflowing(self):
        """The page, and the tables and windows in it, that are cut off at the side."""
        return self.browser.execute_script(
            """return [...document.querySelectorAll("html, .scroll, #check-body")]
                .filter((x) => x.scrollWidth > x.clientWidth + 1).map((x) => x.innerText)"""
        )


@pytest.fixture(params=[(1366, 768), (390, 844)], ids=["laptop", "phone"])
def page(request, browser, folder):
    width, height = request.param
    size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)
    yield Page(browser, folder)
    # An error of the script, or anything that the page's policy had to block, would be here.
    assert browser.get_log("browser") == []


def test_by_mouse_a_cell_leads_to_its_checks_and_one_opens_whole(page):
    page.open("benchmark.html")
    page.find('a[title="Show: Checks labelled fail, judged pass"]').click()
    page.shows("#count", "5 of 190 checks")
    page.find("#lines a").click()
    page.shows("#check-title", "c70 r")
    whole = page.find("#check-body").text
    for words in ("Claims hold.", "€3 in Tromsø", "Rides cost money", "78%", "tool: transfer"):
        assert words in whole
    assert '{\n  "ticket": 12345678901234567890,\n' in page.texts(".json")[0]
    # Of two equal sentences, the one that was labelled is marked.
    before = "return document.querySelector('.judged mark').previousSibling.data"
    assert page.browser.execute_script(before) == "It is 🚲 day. Rides are free. "
    assert page.find('[data-role="user"] .text').value_of_css_property("direction") == "rtl"
    assert page.overflowing() == []

    page.find("#next").click()
    page.shows("#place", "2 of 5")
    page.browser.back()
    page.until(lambda: not page.find("dialog").is_displayed(), "the check closes")
    page.find("#clear").click()
    page.shows("#count", "190 checks")
    page.find("#later").click()
    page.shows("#range", "26 to 50 of 190")


def test_a_bin_of_the_chart_and_the_menus_filter_and_sort(page):
    page.open("benchmark.html")
    page.find('svg a[href*="60%25+to+80"] path').click()
    page.shows("#count", "10 of 190 checks")
    page.choose("field", "team")
    page.choose("value", "b")
    page.shows("#count", "5 of 190 checks")
    page.find("#clear").click()
    page.choose("status", "pass")
    page.choose("sort", "unsure")
    page.shows("#count", "120 of 190 checks")
    assert page.texts("#lines .chip:last-child")[4:6] == ["Judge: pass 78%", "Judge: pass 98%"]
    page.choose("show", "alarm")
    page.shows("#count", "0 of 190 checks")


def test_by_keyboard_a_search_leads_to_a_check_whose_address_opens_it_again(page):
    page.open("benchmark.html")
    page.press(Keys.TAB, Keys.ENTER)
    page.shows("#count", "15 of 190 checks")
    page.press("/", 'TROMSØ "cost money"')
    page.shows("#count", "1 of 190 checks")
    for _ in range(12):
        if page.browser.switch_to.active_element.tag_name != "a":
            page.press(Keys.TAB)
    page.press(Keys.ENTER)
    page.shows("#check-title", "c70 r")
    page.open("benchmark.html", "#" + page.browser.current_url.partition("#")[2])
    page.shows("#check-title", "c70 r")

    page.open("benchmark.html", "#show=wrong&case=c70&of=r")
    page.press(Keys.RIGHT, "j", "k")
    page.shows("#check-title", "c71 r")
    page.press(Keys.ESCAPE, Keys.DOWN, Keys.ENTER)
    page.shows("#check-title", "c72 r")


def test_text_stays_text_on_the_page_and_in_its_exports(page, tmp_path):
    page.open("benchmark.html", "#search=hyperlink&case=c71&of=r")
    assert page.find("#check-body").text.count(MARKUP) == 2
    assert page.texts("img") == [] and page.browser.title != "1"
    page.find("#close").click()
    with page.export("csv", tmp_path).open(encoding="utf-8-sig", newline="") as stream:
        [row] = csv.DictReader(stream)
    assert (row["output"], row["input"], row["pFail"]) == ("'" + FORMULA, MARKUP, "0.22")
    record = json.loads(page.export("jsonl", tmp_path).read_text(encoding="utf-8"))
    assert (record["output"], record["expected"], record["judged"]) == (FORMULA, "fail", "pass")


@pytest.mark.parametrize("name", ["compare.html", "cascade.html"])
def test_judges_are_compared_in_the_same_list(page, name):
    page.open(name)
    assert "large (B)" in page.find(".verdict").text
    page.find("nav a").click()
    page.shows("#count", "15 of 190 checks")
    page.find("#lines a").click()
    page.shows("#check-title", "c70 r")
    assert page.texts("#check-body .judge-name") == ["judge-7 (A)", "large (B)"]


@pytest.mark.parametrize("name", ["run.html", "benchmark.html", "compare.html", "cascade.html"])
def test_no_column_is_cut_off(page, name):
    page.open(name)
    page.browser.execute_script("for (x of document.querySelectorAll('details')) x.open = true")
    assert page.overflowing() == []


def test_a_printed_page_has_its_folded_parts_and_every_check(page):
    page.open("benchmark.html")
    page.browser.execute_script(
        """addEventListener("beforeprint", () => window.printed = [
            document.querySelectorAll("details:not([open])").length,
            document.querySelectorAll("#lines li").length,
            getComputedStyle(document.querySelector(".bar")).printColorAdjust])"""
    )
    assert base64.b64decode(page.browser.print_page()).startswith(b"%PDF")
    assert page.browser.execute_script("return printed") == [0, 190, "exact"]
    assert len(page.texts("#lines li")) == 25 and page.texts("details[open]") == []
