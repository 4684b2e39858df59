import pytest

from tracekit_collectors.store import Store


@pytest.fixture
def store(folder):
    """The project's default store, so the command line finds it too."""
    return Store(str(folder / ".tracekit"))


@pytest.fixture
def new_store(tmp_path_factory):
    return lambda: Store(str(tmp_path_factory.mktemp("store")))
