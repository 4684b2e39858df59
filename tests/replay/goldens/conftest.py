import pytest

from tracekit_replay.project import Project


@pytest.fixture
def project(folder):
    return Project.load()
