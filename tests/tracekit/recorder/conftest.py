import pytest


@pytest.fixture(autouse=True)
def _in_an_empty_project(folder):
    """The recorder writes to the working folder's store."""
