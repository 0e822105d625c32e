"""The HTML page, in headless Chromium."""

import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from harness.execution.result import Status
from harness.report.page import render_html_page
from harness.report.results_file import RunResults
from harness.report.run_report import RunReport
from tests.support.commands import ADD_CASE, run_harness, write_file
from tests.support.results import MARKUP, make_failed_result, make_passed_result, make_result_matrix

pytestmark = [pytest.mark.usefixtures("workdir"), pytest.mark.xdist_group("browser")]


class BrowserPage:
    def __init__(self, driver):
        self.driver = driver

    def open_report(self, report=None):
        if report:
            write_file("page.html", render_html_page(report))
        self.driver.get(Path("page.html").absolute().as_uri())

    def find_one(self, selector):
        return self.driver.find_element("css selector", selector)

    def get_all(self, selector, attribute="textContent"):
        script = "return [...document.querySelectorAll(arguments[0])].map((node) => node[arguments[1]])"
        return self.driver.execute_script(script, selector, attribute)

    def wait_for_element(self, selector):
        from selenium.webdriver.support.wait import WebDriverWait

        return WebDriverWait(self.driver, 30, 0.05).until(lambda _: self.find_one(selector))


@pytest.fixture(scope="module")
def browser():
    chromium, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (chromium and driver):
        pytest.skip("needs Debian's chromium and chromium-driver")
    from selenium import webdriver

    options = webdriver.ChromeOptions()
    options.binary_location = chromium
    # Containers, in which CI runs as root, have neither a sandbox nor much shared memory.
    for argument in ("--headless", "--no-sandbox", "--disable-dev-shm-usage", "--window-size=1400,1000"):
        options.add_argument(argument)
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as session:
        yield session


@pytest.fixture
def page(browser):
    yield BrowserPage(browser)
    # The log has script errors, and any request that the Content Security Policy blocked.
    assert browser.get_log("browser") == []


def test_clicking_a_cell_shows_its_fault_code_and_commands(page):
    write_file("case.yaml", ADD_CASE, "matrix: {opt: [0, 2], seed: [0, 1], threads: [2, 3, 4, 5]}")
    assert run_harness("run", "case.yaml", "-j1", "--html", "page.html").exit_code == 1
    page.open_report()
    assert page.find_one("h1").text == "4 failures in 1 group"
    assert "threads=5" in page.find_one(".group").text
    assert page.get_all("td button") == ["ok", "ok", "ok", "failed: memory-fault"] * 4

    page.find_one("tbody tr:last-child td:last-child button").click()
    assert page.find_one("#detail h3").text == "case[opt=2,seed=1,threads=5]"
    assert "global_store_dword" in page.find_one("#error").text
    variant = "case.yaml --set opt=2 --set seed=1 --set threads=5"
    commands = [f"harness run {variant}", f"harness bisect {variant}", f"harness reduce {variant} -o reduced"]
    assert page.get_all("#detail code") == commands
    for child, definition, content in (("first", "define amdgpu_kernel", "@plus"), ("last", "add:", "s_endpgm")):
        page.find_one(f"#detail .buttons :{child}-child").click()
        assert page.wait_for_element("dialog[open] mark").text.startswith(definition)
        assert content in page.get_all("dialog pre")[0]
        page.find_one("dialog button").click()


def test_ten_thousand_variants_are_rendered_on_demand_and_filtered(page):
    old_results = [
        result
        for case in range(10)
        for result in make_result_matrix(f"case{case}", a=range(10), b=range(5), n=range(1, 21))
    ]
    new_results = [
        make_failed_result(result) if result.case == "case7" and int(result.axes["n"]) > 18 else result
        for result in old_results
    ]
    new_results[0] = replace(new_results[0], status=Status.SKIPPED, outcome=None, error="no flang")
    page.open_report(RunReport(RunResults(new_results), RunResults([*old_results, make_passed_result("old")])))
    assert "n above 18" in page.find_one(".group").text
    assert page.get_all("#sections li") == ["old", "case0[a=0,b=0,n=1]: no flang"]
    assert page.get_all(".case strong")[0] == "case7"
    assert len(set(page.get_all("td button", "value"))) == 1000

    page.find_one(".case:nth-child(2) summary").click()
    page.wait_for_element("td .skipped").click()
    assert page.find_one("#error").text == "no flang"

    page.find_one("#only-changed input").click()
    assert page.find_one("#shown").text == "101 of 10,000 shown"
    page.find_one("#statuses .skipped input").click()
    assert page.find_one("#shown").text == "100 of 10,000 shown"
    page.find_one("#only-changed input").click()
    page.find_one("#search").send_keys("case3 n=1 a=2 -b=0")
    assert [title.split()[0] for title in page.get_all("td button", "title")] == [
        f"case3[a=2,b={b},n=1]" for b in range(1, 5)
    ]


def test_markup_in_results_is_escaped(page):
    result = make_passed_result(MARKUP, MARKUP, axis=MARKUP)
    failure = make_failed_result(result, message=MARKUP, function=MARKUP)
    page.open_report(
        RunReport(
            RunResults([failure, make_passed_result("no axes")]), RunResults([result, make_passed_result(MARKUP)])
        )
    )
    assert page.get_all("img") == []
    for selector in (".group h3", "#sections li", ".case strong", ".case p", "th span", "#detail h3", "#error"):
        assert MARKUP in page.get_all(selector)[0], selector
    assert len(page.get_all("td button")) == 2
