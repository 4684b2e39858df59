import pytest

from tests.support.collector import running_collector


@pytest.fixture(scope="session")
def collector(tmp_path_factory):
    """One for all the tests that only add to it."""
    folder = tmp_path_factory.mktemp("collector")
    (folder / "tracekit.toml").write_text(
        '[masking]\nkeys = ["ssn"]\n[collector]\nmax_request_mb = 24\nquery_memory_mb = 800\n'
    )
    with running_collector(folder) as running:
        yield running
