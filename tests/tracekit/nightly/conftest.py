import pytest

from tests.support.webhook import running_webhook


@pytest.fixture
def webhook(monkeypatch):
    with running_webhook(monkeypatch) as running:
        yield running
