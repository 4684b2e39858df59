import pytest

from tests.support.collector import running_collector
from tests.support.page import fill_project


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    return fill_project(tmp_path_factory.mktemp("project"))


@pytest.fixture(scope="module")
def collector(project):
    with running_collector(project.root) as collector:
        yield collector
