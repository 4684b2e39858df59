"""A request or a trace that kills whichever process works on it."""

import os
import signal
import subprocess
import sys

import pytest

from tests.support.collector import running_collector
from tests.support.stores import agent_run, count, request, trace_id
from tracekit_collectors.store.maintenance import MaintenancePlan, maintain

pytestmark = pytest.mark.slow

RUNS = [agent_run(number) for number in range(3)]
FATAL = RUNS[1]
FAULT = """
import os, signal
from tracekit_collectors.store import {module} as module

real = module.{function}

def fatal(given, *rest):
    if {is_fatal}:
        os.kill(os.getpid(), signal.SIGKILL)
    return real(given, *rest)

module.{function} = fatal
"""


@pytest.fixture
def kill_in(store, tmp_path_factory, monkeypatch):
    """Plants the fault in each new Python process, and lets one of them die of it."""

    def plant(module, function, is_fatal):
        folder = tmp_path_factory.mktemp("fault")
        fault = FAULT.format(module=module, function=function, is_fatal=is_fatal)
        (folder / "sitecustomize.py").write_text(fault)
        monkeypatch.syspath_prepend(folder)
        for run in RUNS:
            store.add(request(run))
        drain = f"from tracekit_collectors.store import Store; Store({store.place.location!r}).drain()"
        died = subprocess.run([sys.executable, "-c", drain], env={**os.environ, "PYTHONPATH": str(folder)})
        assert died.returncode == -signal.SIGKILL
        return folder / "sitecustomize.py"

    return plant


def test_a_request_that_kills_its_drainer_is_kept_apart(store, kill_in):
    fault = kill_in("arrivals", "request_rows", f"{FATAL[0].trace_id!r} in b''.join(given)")
    assert (count(store, "traces"), len(store.inbox.failed())) == (2, 1)
    assert [each.problem for each in maintain(store, MaintenancePlan()).damage] == ["could not be stored"]
    fault.unlink()
    assert (maintain(store, MaintenancePlan()).damage, count(store, "traces")) == ([], 3)


def test_a_trace_that_kills_its_reader_is_stored_and_says_so(store, kill_in):
    kill_in("derive", "read_runs", f"any(span.trace_id == {trace_id(FATAL)!r} for span in given)")
    before, fatal, after = store.trajectories([trace_id(run) for run in RUNS])
    assert (len(before.tool_calls), len(after.tool_calls), count(store, "spans")) == (3, 3, 24)
    assert "ended the process" in fatal.gaps[0].reason
    assert not store.inbox.mark.exists()


def test_a_drainer_that_was_killed_from_outside_costs_nothing(store, kill_in):
    kill_in("derive", "read_runs", "True").unlink()
    assert [run.gaps for run in store.trajectories([trace_id(run) for run in RUNS])] == [[], [], []]
    assert store.inbox.failed() == []


def test_a_collector_answers_the_query_whose_worker_was_killed(folder, tmp_path_factory):
    planted = tmp_path_factory.mktemp("fault")
    is_fatal = f"{FATAL[0].trace_id!r} in b''.join(given)"
    fault = FAULT.format(module="arrivals", function="request_rows", is_fatal=is_fatal)
    (planted / "sitecustomize.py").write_text(fault)
    with running_collector(folder, env={"PYTHONPATH": str(planted)}) as collector:
        collector.sql("SELECT 1")  # The worker is warm, and so comes before the upkeep.
        for run in RUNS:
            collector.send(request(run)).raise_for_status()
        assert collector.sql("SELECT count(*) AS n FROM traces") == [{"n": 2}]
        assert collector.metric("inbox_failed_requests") == 1
