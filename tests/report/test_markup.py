import shlex
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from harness.core.results import Outcome
from harness.execution.result import Status
from harness.report.junit import render_junit_xml
from harness.report.markdown import render_markdown_summary
from harness.report.results_file import RunResults
from harness.report.run_report import RunReport
from tests.support.commands import run_harness
from tests.support.results import MARKUP, make_failed_result, make_passed_result, make_result_matrix, write_results

TOKENS = [*"`|\\\n\r<>&*_#[]'\"$;\0\ufffe\udc80é ", "```", "~~~", "]]>", "<b>"]
texts = st.lists(st.sampled_from(TOKENS), max_size=12).map(lambda tokens: "x" + "".join(tokens))


def build_report(text):
    result = make_passed_result(text, text, axis=text)
    crash = make_failed_result(make_passed_result("other"), Outcome.COMPILER_CRASH, text)
    return RunReport(
        RunResults([make_failed_result(result, message=text, function=text), crash]),
        RunResults([result, make_passed_result(f"gone{text}")]),
    )


def parse_structure(markdown):
    tokens = MarkdownIt("commonmark").enable("table").parse(markdown)
    return [(token.type, [child.type for child in token.children or ()]) for token in tokens]


@settings(derandomize=True, deadline=None, max_examples=60)
@given(texts)
@example(MARKUP)
def test_user_text_adds_no_markup_and_commands_are_quoted(text):
    report, reference = build_report(text), build_report("x")
    assert parse_structure(render_markdown_summary(report)) == parse_structure(render_markdown_summary(reference))
    tags = [element.tag for element in ElementTree.fromstring(render_junit_xml(report.run).encode()).iter()]
    assert tags == ["testsuites", "testsuite", "testcase", "failure", "testcase", "failure"]
    for command in report.run.results[0].commands.values():
        assert shlex.split(command)[2:5] == [f"{text}.yaml", "--set", f"axis={text}"]


def test_markdown_and_junit_preserve_user_text():
    report = build_report(MARKUP)
    tokens = MarkdownIt().parse(render_markdown_summary(report))
    assert MARKUP in next(token.content for token in tokens if token.type == "fence")
    failure = ElementTree.fromstring(render_junit_xml(report.run).encode()).find(".//failure")
    assert MARKUP.replace("\x1b", r"\x1b") in failure.text


@pytest.mark.usefixtures("workdir")
def test_junit_counts_every_status():
    results = [
        replace(result, status=status) for result, status in zip(make_result_matrix(n=range(5)), Status, strict=True)
    ]
    run_harness("compare", *[write_results("a.json", results)] * 2, "--junit", "out.xml", "--markdown", "out.md")
    suite = ElementTree.parse("out.xml").find("testsuite")
    assert [suite.get(key) for key in ("tests", "failures", "errors", "skipped")] == ["5", "1", "1", "2"]
    assert [[child.tag for child in case] for case in suite] == [[], ["skipped"], ["skipped"], ["failure"], ["error"]]
    assert "1 passed, 1 xfailed, 1 skipped, 1 failed, 1 error" in Path("out.md").read_text()


def test_summary_length_is_bounded_with_many_failure_groups():
    results = [make_failed_result(make_passed_result(f"case{index}"), function=f"f{index}") for index in range(2000)]
    summary = render_markdown_summary(RunReport(RunResults(results)))
    assert "And 1,990 more groups." in summary
    assert len(summary) < 20_000
