import csv
import html
import io
import json
import re
import subprocess
import sys

import pytest

from tests.support.collector import running_collector
from tests.support.page import CASE, FRESH, GOOD, HOSTILE, TRIAL, UNREAD, VIEWS, request_of, ticket
from tests.support.runs import make_run
from tracekit_collectors.core.attributes import RUN_ID
from tracekit_replay.history import save_run
from tracekit_replay.project import Project


@pytest.fixture
def read(collector):
    def text_of(address, status=200, **query):
        response = collector.client.get(address, params=query or None, follow_redirects=True)
        assert response.status_code == status, response.text + collector.log()
        return " ".join(html.unescape(re.sub("<[^>]*>", " ", response.text)).split())

    return text_of


@pytest.mark.parametrize("address", [*VIEWS, f"/panels/span/{GOOD}"])
def test_hostile_text_is_escaped_under_a_strict_policy(collector, address):
    response = collector.client.get(address)
    assert response.status_code == 200, collector.log()
    assert "&lt;/pre&gt;" in response.text
    assert not re.search(r"<img src=x|<script(?! src=\"/static/)|<style| style=", response.text)
    policy = response.headers["content-security-policy"]
    assert "default-src 'none'" in policy and "unsafe" not in policy


def test_the_front_page_gives_verdict_cause_and_failure_in_that_order(read):
    assert re.search(
        "Regressed The pass rate fell.*The prompt changed.*billing → technical 6 of 6 failures", read("/")
    )
    assert read("/panels/heat-map").count("✕ 0 of 2 passed") == 3
    assert "Too few traces" in read("/panels/production")


def test_a_passing_canary_or_branch_does_not_end_an_alarm(read, project):
    def night(number, **fields):
        save_run(
            project.store, make_run(number, cases=1, suite="canaries", reasons=[f"Night {number}."], **fields)
        )
        return read("/", suite="canaries")

    assert "Regressed Night 10." in night(10, verdict="regressed")
    assert "Regressed Night 10." in night(11, kind="quick")
    assert "Regressed Night 10." in night(12, on_default_branch=False)
    assert "Passed Night 13." in night(13)
    assert "Inconclusive Night 14." in night(14, verdict="inconclusive", complete=False)
    night(15, verdict="regressed", kind="quick")
    assert "Regressed Night 15." in night(16, kind="partial")
    assert "Regressed Night 15." in night(17, kind="baseline", on_default_branch=False)
    assert re.search(r"Regressed since \w+ \d+, 2 runs Night 18", night(18, verdict="regressed"))
    outage = night(19, verdict="inconclusive", complete=False)
    assert re.search(r"2 runs Night 18.*A later run, on \w+ \d+, was inconclusive.*Night 19", outage)
    assert re.search("canaries Regressed default Regressed other no runs", read("/", suite="other"))
    assert "days old, so it says nothing about today" in read("/", suite="canaries")


def test_a_run_says_what_blocks_its_certificate(read):
    assert "Blocked The verdict of run run-003 is regressed" in read("/runs/latest")


def test_a_run_shows_its_probe_the_models_tried_and_who_was_affected(collector, read):
    page = read("/runs/run-003")
    assert re.search(
        "Try the old model.*Models and prompts tried.* 50% .*Model probe.*19 of 30 replies", page
    )
    assert 'href="/runs/run-003/affected"' in collector.client.get("/").text
    assert "1 production trace probably affected" in read("/runs/run-003/affected")
    assert "trace_id" in collector.client.get("/runs/run-003/affected.csv").text


def test_the_audit_counts_the_faults_that_the_suite_catches(read):
    assert re.search(r"The suite catches \d+ of \d+ faults", read("/audit"))


def test_a_large_suite_is_audited_a_page_at_a_time_and_says_so(read, project):
    (folder := project.root / "other").mkdir(exist_ok=True)
    # Another test may have promoted a trace into this suite.
    added = [folder / f"hours-{number:02}.json" for number in range(26 - len([*folder.glob("*.json")]))]
    for path in added:
        golden = {"input": "When do you open?", "tool_calls": [], "output_text": "We open at nine."}
        path.write_text(json.dumps(golden))
    first, second = (read("/audit", suite="other", page=page) for page in (1, 2))
    for path in added:
        path.unlink()
    if not any(folder.iterdir()):
        folder.rmdir()
    assert "Cases 1 to 25 of 26" in first and "Next" in first
    assert "Cases 26 to 26 of 26" in second and "Next" not in second


def test_a_tag_is_removed_and_can_be_given_again(collector, read):
    for action, is_tagged in [("tags", True), ("tags/remove", False), ("tags", True), ("tags/remove", False)]:
        collector.client.post(f"/traces/{GOOD}/{action}", data={"tag": "reviewed"})
        assert ("reviewed" in read(f"/traces/{GOOD}")) is is_tagged


@pytest.mark.parametrize(
    "interval", ["1 month 2 days 3.5 seconds", "-1 minute", "14 months", "0 seconds", "50 hours"]
)
def test_an_interval_is_shown_as_duckdb_writes_it(collector, interval):
    query = f"SELECT INTERVAL '{interval}' AS shown, shown::VARCHAR AS written"
    [_, (shown, written)] = csv.reader(
        io.StringIO(collector.client.get("/sql.csv", params={"q": query}).text)
    )
    assert shown == written


def test_a_case_marks_the_difference_and_draws_the_graph(collector, read):
    page = collector.client.get(CASE).text
    assert "<del>billing</del>" in page and "<ins>technical</ins>" in page
    assert re.search(r"plan ✓ ok, ran 2 times \$0.0012.*✕ errored.*escalate – not run", read(CASE))


def test_a_case_whose_trace_is_gone_still_gives_its_reason(read):
    page = read(CASE, trial=2)
    assert 'route_to_queue.queue was "technical"' in page and "does not hold the trial's trace" in page


def test_traces_are_searched_and_leave_trials_out(collector, read):
    def found(**query):
        return set(re.findall(r'href="/traces/(\w{32})"', collector.client.get("/traces", params=query).text))

    assert found() == found(status="ok", period="hour", service=HOSTILE) == {GOOD, FRESH}
    assert found(q="CHARGED twice") == found(q="twice was") == found(q=GOOD[:5].upper()) == {GOOD}
    assert found(q='"Charged, twice?"') == {GOOD}
    assert found(run="run-003") == {TRIAL}
    assert found(status="error") == found(q="' OR 1=1 --") == found(q="twice outage") == set()
    assert "3 spans" in read("/traces", q=GOOD[:12])


@pytest.mark.slow
def test_a_new_project_is_told_what_to_do_and_then_opens_at_the_suite_that_ran(folder):
    with running_collector(folder) as fresh:
        assert "No runs yet" in fresh.client.get("/").text
        assert "No traces yet" in fresh.client.get("/traces").text
        assert "no production traces" in fresh.client.get("/panels/production").text
        fresh.send(request_of(UNREAD, [{}], {"service.name": "checkout"}))
        assert "checkout: 1 span in 1 trace" in fresh.client.get("/traces").text
        fresh.send(ticket(GOOD, "Hello", "billing"))
        assert "Too few traces" in fresh.client.get("/panels/production").text
        save_run(Project.load(folder).store, make_run(suite="billing", mode="contract"))
        assert "Only contract runs" in fresh.client.get("/", follow_redirects=True).text


def test_empty_states_say_what_to_do(read):
    assert "tracekit baseline" in read("/", suite="other")
    assert "tracekit replay" in read("/runs", suite="other")
    assert "Clear the filters" in read("/traces", tag="none")


@pytest.mark.parametrize(
    ("address", "words"),
    [
        ("/runs/nothing", 'has no run "nothing"'),
        ("/runs/%20", "has no run"),
        ("/runs/run-003/cases/nothing", 'has no case "nothing"'),
        (f"{CASE}?trial=9", "has no trial 9"),
        ("/traces?page=-1", "not a number"),
        ("/traces/9999", 'has no trace "9999"'),
        (f"/traces/{FRESH}/promote?suite=unknown", 'no suite "unknown"'),
        ("/runs?suite=othr", "Choose one of: "),
        ("/sql?q=SELEC 1", "syntax error"),
        ("/sql?q=FROM read_text('tracekit.toml')", "cannot be used here"),
        ("/sql.csv?q=COPY traces TO 'copy.csv'", "Only one SELECT"),
    ],
)
def test_a_wrong_address_is_explained(read, address, words):
    assert words in read(address, 400)


@pytest.mark.parametrize(
    ("address", "target"),
    [
        ("/runs/?suite=other", "/runs?suite=other"),
        ("/traces?page=9", "/traces"),
        ("/runs?page=9", "/runs"),
        (f"/traces/{GOOD}?page=9", f"/traces/{GOOD}"),
        ("/%2Fother.example/", "/other.example"),
    ],
)
def test_a_nearly_right_address_leads_to_the_right_one(collector, address, target):
    assert collector.client.get(address).headers["location"] == target


def test_numbers_are_shown_as_the_csv_has_them(read):
    query = "SELECT 12345678901.25::DOUBLE AS a, epoch(TIMESTAMP '2026-01-02 03:04:05.678') AS b"
    assert "12345678901.25 1767323045.678" in read("/sql", q=query)


def test_a_long_trace_opens_at_its_error_and_gives_a_model_call_one_row(collector, read):
    tool = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.call.arguments": "{}"}
    spans = [{"gen_ai.operation.name": "invoke_agent"}]
    spans += [
        {**tool, "gen_ai.tool.name": f"step_{n}", "gen_ai.tool.call.result": "1"} for n in range(2, 1001)
    ]
    spans[749]["error.type"] = "Timeout"
    collector.send(request_of("e" * 32, spans, {RUN_ID: "run-001"}))
    page = read(f"/traces/{'e' * 32}")
    assert "1 error step_750" in page and "Page 3" in page

    chat = {"gen_ai.operation.name": "chat", "gen_ai.request.model": "small", "gen_ai.response.id": "r-1"}
    spans = [spans[0], {**tool, "gen_ai.tool.name": "researcher"}, chat, chat]
    collector.send(request_of("f" * 31 + "0", spans, {RUN_ID: "run-001"}, nested=True))
    rows = read(f"/traces/{'f' * 31}0").partition("4 spans")[2]
    assert "sub-agent researcher" in rows and rows.partition(" span 0")[0].count("model small") == 1


def test_an_unknown_page_leads_back(read):
    assert "no page at /drift. Go to the front page" in read("/drift", 404)


def test_sql_has_the_schema_and_downloads_no_formula(collector, read):
    assert re.search("tool_calls trace_id varchar position bigint", read("/panels/schema"))
    query = """SELECT '=1+1' AS "@a", -2 AS b, ' ＋x' AS c, 'é,"' AS d, [1] AS e, NULL AS f"""
    text = collector.client.get("/sql.csv", params={"q": query}).content.decode("utf-8-sig")
    assert list(csv.reader(io.StringIO(text))) == [
        ["'@a", *"bcdef"],
        ["'=1+1", "-2", "' ＋x", 'é,"', "[1]", ""],
    ]


@pytest.mark.parametrize("address", [f"/traces/{FRESH}/tags", f"/traces/{FRESH}/promote", f"{CASE}/accept"])
@pytest.mark.parametrize("headers", [{"origin": "http://other.example"}, {"sec-fetch-site": "same-site"}])
def test_other_sites_cannot_write(collector, address, headers):
    assert collector.client.post(address, data={"tag": "forged"}, headers=headers).status_code == 403


def test_other_sites_can_link_but_not_embed(collector):
    for destination, status in {"document": 200, "image": 403}.items():
        headers = {"sec-fetch-site": "cross-site", "sec-fetch-dest": destination}
        assert collector.client.get("/runs", headers=headers).status_code == status


def test_a_preview_writes_nothing_and_promotion_writes_what_it_showed(collector, project):
    address, path = f"/traces/{FRESH}/promote", project.root / "other/outage.json"
    preview = collector.client.get(address, params={"case": "outage", "suite": "other"}).text
    assert not path.exists()
    form = {
        "case": "outage",
        "suite": "other",
        "previewed": re.search('previewed" value="(.*?)"', preview)[1],
    }
    assert "changed=1" in collector.client.post(address, data=form | {"case": "renamed"}).headers["location"]
    assert not path.parent.exists()
    assert "saved=1" in collector.client.post(address, data=form).headers["location"]
    assert path.read_text() in html.unescape(preview)
    assert "ann.lee" not in path.read_text()
    assert collector.client.post(address, data={"case": "../outside"}).status_code == 400


def test_accept_previews_again_if_the_golden_changed_meanwhile(collector, project):
    def digest():
        return re.search('previewed" value="(.*?)"', collector.client.get(f"{CASE}/accept").text)[1]

    def accept(previewed):
        return collector.client.post(f"{CASE}/accept", data={"previewed": previewed}).headers["location"]

    path, stale = project.goldens_folder / "case-0.json", digest()
    original = path.read_text()
    path.write_text(edited := json.dumps(json.loads(original) | {"tags": ["edited"]}))
    assert "changed=1" in accept(stale) and path.read_text() == edited
    assert "accepted=1" in accept(digest()) and '"variants"' in path.read_text()
    path.write_text(original)


def test_the_process_that_takes_spans_loads_no_store():
    code = "import sys, tracekit.web.routes, tracekit.web.rendering; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert {"duckdb", "pyarrow", "deltalake", "numpy"}.isdisjoint(loaded.split())
