"""The faults that the suite would let through."""

from tracekit.web.exchange import Reply
from tracekit.web.visit import Visit
from tracekit_replay.audit import audit
from tracekit_replay.goldens.files import load_goldens

CASES_A_PAGE = 25


def audit_page(visit: Visit) -> Reply:
    project, page = visit.suite_project(), visit.number("page", 1)
    suite = load_goldens(project.goldens_folder)
    first = (page - 1) * CASES_A_PAGE
    case_ids = list(suite)[first : first + CASES_A_PAGE]
    return visit.past_the_end(page, len(case_ids)) or visit.page(
        "audit.html",
        audit=audit(project, suite, case_ids) if suite else None,
        first=first + 1,
        last=first + len(case_ids),
        total=len(suite),
        page=page,
    )
