import re

import pytest

from tests.support import REPOSITORY
from tests.support.runs import START, make_run, traffic
from tracekit_collectors.store.catalog import STORE_VIEWS
from tracekit_replay.history import save_run
from tracekit_replay.history.examples import example_queries
from tracekit_replay.project import Project
from tracekit_replay.views import project_views

PAGE = (REPOSITORY / "docs/sql.md").read_text("utf-8")


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    project = Project.load(tmp_path_factory.mktemp("project"))
    project.store.add(traffic(START, 20))
    save_run(project.store, make_run(rate=0.5))
    return project


@pytest.mark.parametrize("sql", example_queries().values(), ids=range(10))
def test_each_example_gives_rows(project, sql):
    assert len(project.store.query(sql, views=project_views(project), confined=True))


def test_the_queries_on_the_page_are_among_the_examples():
    shown = dict(re.findall(r"^### ([^\n]+)\n\n```sql\n(.*?);\n```", PAGE, re.MULTILINE | re.DOTALL))
    assert len(shown) == PAGE.count("```sql") and shown.items() <= example_queries().items()


def test_the_page_explains_every_column_of_every_view(project):
    sections = dict(re.findall(r"^### `(\w+)`\n(.*?)(?=^#)", PAGE, re.MULTILINE | re.DOTALL))
    views = [view.name for view in (*STORE_VIEWS, *project_views(project))]
    assert sorted(sections) == sorted(views)
    for view, section in sections.items():
        explained = re.findall(r"\w+", " ".join(re.findall(r"^\| (`.*?`) \| \S", section, re.MULTILINE)))
        columns = project.store.query(f"FROM {view} LIMIT 0", views=project_views(project)).column_names
        assert sorted(explained) == sorted(columns), view
