"""Finding traces, reading one, and tagging or promoting it."""

from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from tracekit.web.exchange import Reply
from tracekit.web.visit import Visit, preview_digest, see_other
from tracekit.web.waterfall import Waterfall, content_of
from tracekit_collectors.conventions import explain_unread
from tracekit_collectors.core.errors import TracekitError
from tracekit_collectors.core.spans import Span
from tracekit_collectors.core.trajectory import Trajectory
from tracekit_replay.core.json_files import file_text
from tracekit_replay.goldens.files import masked_document
from tracekit_replay.goldens.promotion import Promotion, promote
from tracekit_replay.traffic.paths import TraceFilter, find_trace, list_traces, named_trajectory

TRACES_A_PAGE, SPANS_A_PAGE = 50, 300
SHORTEST_ID = 12
PERIODS = {"hour": timedelta(hours=1), "day": timedelta(1), "week": timedelta(7), "month": timedelta(30)}
# Fixed conditions. One that a visitor wrote would run unconfined, so theirs go to the SQL view.
STATUSES = {"error": "error IS NOT NULL", "ok": "error IS NULL", "incomplete": "len(gaps) > 0"}
_WITHOUT_AN_AGENT = """
SELECT service, count(*) AS spans, count(DISTINCT trace_id) AS traces, arg_max(trace_id, start_time) AS newest
FROM spans ANTI JOIN traces USING (trace_id) GROUP BY service ORDER BY spans DESC LIMIT 10
"""


def trace_list(visit: Visit) -> Reply:
    values, page = visit.values, visit.number("page", 1)
    text = values.get("q", "").strip()
    if len(text) >= SHORTEST_ID:
        with suppress(TracekitError):  # it is no trace's id, so it is searched for
            return see_other(visit.link("traces", find_trace(visit.project, text)[0]))
    period = PERIODS.get(values.get("period", ""))
    chosen = TraceFilter(
        tags=[values["tag"]] if "tag" in values else [],
        service=values.get("service"),
        since=datetime.now(UTC) - period if period else None,
        text=text or None,
        where=STATUSES.get(values.get("status", "")),
        run=visit.run().run_id if "run" in values else None,
    )
    project = visit.suite_project() if chosen.run else visit.project
    traces = list_traces(project, chosen, TRACES_A_PAGE + 1, (page - 1) * TRACES_A_PAGE)
    is_filtered = chosen != TraceFilter(tags=[])
    return visit.past_the_end(page, len(traces)) or visit.page(
        "traces.html",
        traces=traces[:TRACES_A_PAGE],
        page=page,
        has_more=len(traces) > TRACES_A_PAGE,
        is_filtered=is_filtered,
        arrived=[] if traces or is_filtered else visit.store.query(_WITHOUT_AN_AGENT).to_pylist(),
        periods=PERIODS,
    )


def trace_page(visit: Visit) -> Reply:
    trace_id, trajectory, waterfall = _open(visit)
    failures = waterfall.failures()
    # With no page given, the page is the one that holds the chosen span, or else the first failure.
    chosen = _span(visit, waterfall, failures[0].span if failures else waterfall.first_call())
    page = visit.number("page", waterfall.rows.index(chosen) // SPANS_A_PAGE + 1)
    rows = waterfall.rows[(page - 1) * SPANS_A_PAGE : page * SPANS_A_PAGE]
    if back := visit.past_the_end(page, len(rows)):
        return back
    chosen = chosen if chosen in rows else rows[0]
    return visit.page(
        "trace.html",
        trace_id=trace_id,
        trajectory=trajectory,
        unread=None if trajectory else explain_unread(waterfall.spans),
        waterfall=waterfall,
        started=datetime.fromtimestamp(waterfall.spans[0].start_ns / 1e9, UTC),
        bars=list(map(waterfall.bar, rows)),
        first_row=(page - 1) * SPANS_A_PAGE,
        failures=failures,
        page=page,
        has_more=len(waterfall.rows) > page * SPANS_A_PAGE,
        chosen=waterfall.bar(chosen),
        content=content_of(chosen),
    )


def span_panel(visit: Visit) -> Reply:
    _, _, waterfall = _open(visit)
    chosen = _span(visit, waterfall, waterfall.rows[0])
    return visit.panel("span.html", chosen=waterfall.bar(chosen), content=content_of(chosen))


def tag_trace(visit: Visit) -> Reply:
    if not (tag := visit.values.get("tag", "").strip()):
        raise TracekitError("A tag cannot be empty. Give a word, such as `golden`.")
    trace_id = named_trajectory(visit.project, visit.values["trace"]).trace_id
    visit.store.tag(trace_id, [tag])
    return see_other(visit.link("traces", trace_id))


def untag_trace(visit: Visit) -> Reply:
    trace_id = named_trajectory(visit.project, visit.values["trace"]).trace_id
    visit.store.tag(trace_id, [visit.values.get("tag", "")], remove=True)
    return see_other(visit.link("traces", trace_id))


def preview_promotion(visit: Visit) -> Reply:
    [promotion] = _promote(visit, dry_run=True)
    file = _file(visit, promotion)
    return visit.page(
        "promote.html", promotion=promotion, file=file, digest=preview_digest(promotion.path, file)
    )


def promote_trace(visit: Visit) -> Reply:
    def is_as_previewed(planned: Promotion) -> bool:
        digest = preview_digest(planned.path, _file(visit, planned))
        return planned.action == "refused" or visit.was_previewed(digest)

    preview = "traces", visit.values["trace"], "promote"
    if not (promotions := _promote(visit, approve=is_as_previewed)):
        return see_other(visit.link(*preview, case=visit.values.get("case") or None, changed=1))
    if promotions[0].action == "refused":
        raise TracekitError(promotions[0].reason)
    return see_other(visit.link(*preview, case=promotions[0].case_id, saved=1))


def _file(visit: Visit, promotion: Promotion) -> str | None:
    return file_text(masked_document(promotion.golden, visit.project.masker)) if promotion.golden else None


def _promote(
    visit: Visit, dry_run: bool = False, approve: Callable[[Promotion], bool] | None = None
) -> list[Promotion]:
    project = visit.suite_project()
    trajectory = named_trajectory(project, visit.values["trace"])
    return promote(project, [trajectory], case_id=visit.values.get("case"), dry_run=dry_run, approve=approve)


def _open(visit: Visit) -> tuple[str, Trajectory | None, Waterfall]:
    trace_id, trajectory = find_trace(visit.project, visit.values["trace"])
    trace_ids = [trace_id, *(trajectory.other_trace_ids if trajectory else [])]
    if not (spans := [span for each in trace_ids for span in visit.store.spans(each)]):
        raise TracekitError(f"The store has no span of the trace {trace_id}.")
    return trace_id, trajectory, Waterfall(spans, trajectory)


def _span(visit: Visit, waterfall: Waterfall, default: Span) -> Span:
    return next((span for span in waterfall.rows if span.span_id == visit.values.get("span")), default)
