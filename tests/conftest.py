import os
import signal

import pytest
from hypothesis import HealthCheck, settings

from tests.support import invoke_tracekit, model_server

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=50,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

NO_TELEMETRY = {
    "DO_NOT_TRACK": "true",
    "LANGSMITH_TRACING": "false",
    "CREWAI_DISABLE_TELEMETRY": "true",
    "CREWAI_TRACING_ENABLED": "false",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "ORT_DISABLE_TELEMETRY": "1",
    "ANONYMIZED_TELEMETRY": "false",
}
OUTSIDE_SETTINGS = (
    "OTEL_",
    "TRACEKIT_",
    "OPENAI_",
    "ANTHROPIC_",
    "GITHUB_",
    "AGENT_REGRESSION_",
    "REGRESSION_",
)


def pytest_configure():
    for name in [name for name in os.environ if name.startswith(OUTSIDE_SETTINGS)]:
        del os.environ[name]
    os.environ.update(NO_TELEMETRY)
    # A shell starts background jobs with Ctrl-C ignored, and the processes under test would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """An empty project folder, which is also the working folder."""
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def cli(folder):
    return invoke_tracekit


@pytest.fixture(scope="session")
def model_url():
    with model_server() as url:
        yield url


@pytest.fixture(scope="session")
def drifted_model_url():
    with model_server("--drift") as url:
        yield url
