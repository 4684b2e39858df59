import contextlib
import json
import re
import secrets
import shutil
import socket
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support import invoke_tracekit, needs_program
from tests.support.collector import running_collector
from tests.support.page import (
    CASE,
    FRESH,
    GOOD,
    HOSTILE,
    LEFT_EDGES,
    RIGHT_TO_LEFT,
    SHADED_RUNS,
    VIEWS,
    add_nights_with_an_outage,
    request_of,
    ticket,
)
from tests.support.projects import write_golden, write_project
from tracekit.reports import html_report
from tracekit_replay.history import load_run

pytestmark = [pytest.mark.slow, needs_program("chromium")]
OFFLINE = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
PHONE, LAPTOP = {"width": 375, "height": 700}, {"width": 1366, "height": 650}
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=shutil.which("chromium"), args=OFFLINE) as browser,
    ):
        yield browser


@pytest.fixture
def page(browser, collector):
    """Fails the test at any script error, breach of the policy, or request to another host."""
    faults = []
    with browser.new_context(base_url=collector.url) as context:
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda message: faults.append(message.text))
        page.on(
            "request", lambda sent: sent.url.startswith((collector.url, "file:")) or faults.append(sent.url)
        )
        yield page
    assert faults == []


def test_every_view_keeps_hostile_text_as_text_and_fits_a_phone(page):
    page.set_viewport_size(PHONE)
    for address in VIEWS:
        page.goto(address)
        expect(page.locator("[aria-busy=true]")).to_have_count(0)
        assert "</pre></title></textarea>" in page.locator("main").text_content(), address
        assert page.evaluate("[window.owned, document.querySelectorAll('main img').length]") == [None, 0]
        assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"], address


def test_from_the_front_page_to_an_accepted_variant(page, project):
    page.goto("/")
    expect(page.get_by_role("heading", level=1)).to_be_in_viewport()
    expect(page.locator("[data-chart] canvas")).to_have_count(4)
    chart = page.locator("[data-chart=pass_rate] .u-over")
    chart.hover(position={"x": chart.bounding_box()["width"] - 20, "y": 50})
    expect(chart.locator(".tip")).to_contain_text(HOSTILE)
    chart.click(position={"x": chart.bounding_box()["width"] - 20, "y": 50})
    page.wait_for_url("/runs/run-003")
    page.get_by_role("link", name="case-0").first.click()
    page.get_by_role("link", name="Accept as a variant").click()
    page.get_by_role("button", name="Accept and write").click()
    expect(page.get_by_role("status")).to_contain_text("now accepts this trial")
    assert CASE in page.url
    [variant] = json.loads((project.goldens_folder / "case-0.json").read_text())["variants"]
    assert variant["tool_calls"][0]["args"]["queue"] == "technical"


def test_a_trace_is_found_read_tagged_and_promoted_by_keyboard(page, project):
    page.goto("/traces")
    page.keyboard.type("/outage\n")
    page.wait_for_url("**/traces?q=outage*")
    page.get_by_role("link", name="outage").press("Enter")
    page.wait_for_url(f"/traces/{FRESH}")
    page.locator("[data-span][aria-current]").press("ArrowDown")
    expect(page.locator("#span")).to_contain_text("What the model was given")
    assert "span=0000000000000003" in page.url
    page.get_by_label("A new tag").press_sequentially("<b>good</b>\n")
    expect(page.locator("a.tag")).to_have_text("<b>good</b>")
    page.get_by_role("button", name="Remove the tag").press("Enter")
    expect(page.locator("a.tag")).to_have_count(0)
    page.get_by_role("link", name="Promote to a golden").press("Enter")
    page.get_by_label("Case id").fill("outage")
    page.get_by_role("button", name="Write the file").press("Enter")
    expect(page.get_by_role("status")).to_contain_text("Nothing was written")
    page.get_by_role("button", name="Write the file").press("Enter")
    expect(page.get_by_role("status")).to_contain_text("Saved")
    assert (project.goldens_folder / "outage.json").exists()


def test_sql_runs_by_keyboard_and_downloads(page):
    page.goto("/sql")
    page.get_by_label("Query").fill("SELECT 6 * 7 AS answer")
    page.keyboard.press("Control+Enter")
    expect(page.get_by_role("cell")).to_have_text("42")
    with page.expect_download() as download:
        page.get_by_role("button", name="Download CSV").click()
    assert Path(download.value.path()).read_text("utf-8-sig").split() == ['"answer"', "42"]


def test_the_theme_follows_the_system_until_one_is_chosen(page):
    def is_dark():
        return int(page.evaluate("getComputedStyle(document.body).backgroundColor")[4:].split(",")[0]) < 128

    page.emulate_media(color_scheme="dark")
    page.goto("/runs")
    assert is_dark()
    page.get_by_role("button", name="Switch between light and dark").click()
    page.reload()
    assert not is_dark()


def test_the_html_report_is_styled_with_no_other_file(page, project, tmp_path):
    (path := tmp_path / "report.html").write_text(html_report(project, load_run(project.store)), "utf-8")

    page.goto(path.as_uri())
    expect(page.get_by_role("heading", level=1)).to_have_css("font-size", "28px")
    assert page.locator("script, link, img").count() == 0
    page.get_by_role("link", name="case-0").first.click()
    expect(page.get_by_role("heading", name="case-0")).to_be_in_viewport()


def test_reading_needs_a_token_and_writing_asks_for_its_own(browser, project):
    tokens = {"TRACEKIT_READ_TOKEN": "r" * 32, "TRACEKIT_WRITE_TOKEN": "w" * 32}
    with (
        running_collector(project.root, env=tokens) as guarded,
        browser.new_context(http_credentials={"username": "", "password": "r" * 32}) as context,
    ):
        for address in (*VIEWS, "/panels/production", "/sql.csv?q=FROM spans", "/static/page.js"):
            assert guarded.client.get(address).status_code == 401
        page = context.new_page()
        page.goto(f"{guarded.url}/traces/{GOOD}")
        page.get_by_label("A new tag").press_sequentially("checked\n")
        expect(page.get_by_role("alert")).to_contain_text("TRACEKIT_WRITE_TOKEN")
        page.get_by_label("Write token").press_sequentially("w" * 32 + "\n")
        expect(page.locator("a.tag")).to_have_text("checked")

        page.goto(f"{guarded.url}/traces/{GOOD}/promote?suite=other&case=guarded")
        page.get_by_role("button", name="Write the file").click()
        page.get_by_label("Write token").press_sequentially("wrong\n")
        expect(page.get_by_role("alert")).to_contain_text("That is not the write token")
        page.get_by_label("Write token").fill("w" * 32)
        page.keyboard.press("Enter")
        expect(page.get_by_role("status")).to_contain_text("Saved")
        assert (project.root / "other/guarded.json").exists()


@pytest.mark.parametrize("words", RIGHT_TO_LEFT.values(), ids=RIGHT_TO_LEFT)
def test_text_with_an_order_id_in_it_reads_from_right_to_left(page, collector, words):
    trace_id = secrets.token_hex(16)
    collector.send(ticket(trace_id, " ".join(words), "billing"))
    for address, selector in [(f"/traces?q={trace_id[:8]}", "a.cut"), (f"/traces/{trace_id}", "pre.value")]:
        page.goto(address)
        places = page.locator(selector).first.evaluate(LEFT_EDGES, words)
        assert places == sorted(places, reverse=True)


def test_a_long_hebrew_input_is_cut_at_its_end(page, collector):
    page.set_viewport_size(PHONE)
    collector.send(ticket("7" * 32, "שלום " + "ההזמנה לא הגיעה " * 9, "billing"))
    page.goto("/traces?q=77777777")
    [first_word] = page.locator("a.cut").first.evaluate(LEFT_EDGES, ["שלום"])
    assert 0 < first_word < PHONE["width"]


@pytest.mark.parametrize("size", [PHONE, LAPTOP], ids=["phone", "laptop"])
def test_the_error_of_a_long_trace_is_one_click_away(page, collector, size):
    tool = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.call.arguments": "{}"}
    spans = [{"gen_ai.operation.name": "invoke_agent"}]
    spans += [{**tool, "gen_ai.tool.name": f"step_{number}"} for number in range(2, 1001)]
    spans[749]["error.type"] = "Timeout"
    collector.send(request_of(trace_id := secrets.token_hex(16), spans, {}))
    page.set_viewport_size(size)
    page.goto(f"/traces/{trace_id}?page=1")
    expect(page.locator("#errors")).to_be_in_viewport()
    page.locator("#errors").get_by_role("link", name="step_750").click()
    expect(page.locator("#span").get_by_role("heading", name="step_750")).to_be_in_viewport()
    expect(page.get_by_text("rows 601 to 900 are here")).to_be_attached()
    if size is LAPTOP:
        expect(page.locator("[data-span][aria-current]")).to_be_in_viewport()


def test_an_outage_is_marked_on_the_chart_and_ends_no_alarm(page, project):
    add_nights_with_an_outage(project)
    page.set_viewport_size(LAPTOP)
    page.goto("/?suite=outage")
    expect(page.get_by_role("heading", level=1)).to_have_text("Regressed")
    expect(page.get_by_role("link", name=re.compile(r"since \w+ \d+, 2 runs"))).to_be_in_viewport()
    expect(page.locator("[data-chart=pass_rate] canvas")).to_be_visible()
    assert page.evaluate(SHADED_RUNS) == [False, True, False, False, True]
    page.get_by_role("link", name="A later run").click()
    assert "18%" not in page.locator("section", has_text="Certificate").text_content()


@pytest.fixture(scope="module")
def desk(tmp_path_factory):
    """Serves a real replay of an agent that neither hands off nor asks, loops, and tries to connect."""
    agent = """
        import contextlib, os, socket

        def agent(text):
            with contextlib.suppress(OSError):
                socket.create_connection(("127.0.0.1", int(os.environ["DESK_PORT"])))
            for _ in range(4 if text == "loop" else 1):
                get_plan("C-1")
            return "We are closed." if text == "loop" else f"Sent to billing as {route('billing')['ticket']}."
    """
    with (
        contextlib.chdir(folder := tmp_path_factory.mktemp("desk")),
        socket.create_server(("127.0.0.1", 0)) as listener,
        pytest.MonkeyPatch.context() as patch,
    ):
        patch.setenv("DESK_PORT", str(listener.getsockname()[1]))
        approval = {"name": "route", "args": {"queue": "billing"}}
        write_project(agent, "[expect]\nmax_loops = 2", handoffs=["Billing"], approvals=[approval])
        write_golden("loop", input="loop")
        invoke_tracekit("replay", "--runs", 1)
    with running_collector(folder) as collector:
        yield collector


@pytest.fixture
def desk_page(browser, desk):
    with browser.new_context(base_url=desk.url) as context:
        yield context.new_page()


def test_a_lost_hand_off_and_a_skipped_approval_stand_beside_the_goldens(desk_page):
    desk_page.goto("/runs/latest/cases/charged")
    golden, trial = desk_page.locator("li", has_text="Hand-offs and approvals").locator(".sides > div").all()
    expect(golden).to_contain_text("Hands off to Billing")
    expect(golden).to_contain_text('Asks for approval of route {"queue": "billing"}: approved')
    expect(trial).to_contain_text("None")
    expect(desk_page.locator(".notice")).to_contain_text("route was called without asking for approval")


def test_accept_names_another_check_that_fails_and_promises_no_pass(desk_page):
    desk_page.goto("/runs/latest/cases/loop")
    desk_page.get_by_role("link", name="Accept as a variant").click()
    expect(desk_page.locator("main")).to_contain_text("also fails bounded_loop_termination")
    expect(desk_page.get_by_role("button", name="Accept and write")).to_have_count(0)


def test_a_run_shows_what_the_seal_blocked(desk_page):
    desk_page.goto("/runs/latest")
    blocked = desk_page.locator("section", has=desk_page.get_by_role("heading", name="Blocked by the seal"))
    expect(blocked).to_contain_text(re.compile(r'app\.py:\d+.*allow = \["127\.0\.0\.1:'))
