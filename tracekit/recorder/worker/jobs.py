"""Running the turns that the engine sends."""

import copy
import os
import signal
import threading
from multiprocessing.connection import Connection
from queue import SimpleQueue
from typing import NoReturn

from opentelemetry import context
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from tracekit.recorder import clock
from tracekit.recorder.playback import ReplayRefused, sent_situations
from tracekit.recorder.values import to_data
from tracekit.recorder.worker.errors import chain, describe
from tracekit.recorder.worker.graph import compiled_graph
from tracekit.recorder.worker.recording import Recording
from tracekit.recorder.worker.target import Target
from tracekit_replay.core.protocol import URL_VARIABLE, Job, JobDone


def serve(line: Connection, target: Target, recording: Recording, seeks_graph: bool) -> NoReturn:
    jobs: SimpleQueue[Job] = SimpleQueue()
    threading.Thread(target=_listen, args=(line, jobs, recording), daemon=True).start()
    conversation_id, import_url = None, os.environ[URL_VARIABLE]
    while True:
        job = jobs.get()
        clock.start_at(moment := job["situation"].get("time"))
        if job["conversation_id"] != conversation_id:
            conversation_id = job["conversation_id"]
            os.environ[URL_VARIABLE] = import_url  # What an import calls is no part of the trial.
            target.import_at(moment)
            recording.flush()
        done = _run(job, target)
        if seeks_graph:
            done["graph"] = compiled_graph(target.module)
        line.send(_flushed(done, recording))


def _listen(line: Connection, jobs: SimpleQueue[Job], recording: Recording) -> None:
    """The agent has the main thread, so this one hears of a time limit, or that the engine is gone."""
    try:
        while (job := line.recv()) is not None:
            jobs.put(job)
        line.send(_flushed(JobDone(), recording))
    finally:
        os.killpg(0, signal.SIGKILL)


def _run(job: Job, target: Target) -> JobDone:
    os.environ.update({URL_VARIABLE: job["playback_url"], "TRACEPARENT": job["traceparent"]})
    context.attach(TraceContextTextMapPropagator().extract({"traceparent": job["traceparent"]}))
    sent_situations.clear()
    sent_situations[job["playback_url"]] = copy.deepcopy(job["situation"])
    try:
        return JobDone(output=to_data(target.call(job)))
    except BaseException as error:
        if refusal := next((link for link in chain(error) if isinstance(link, ReplayRefused)), None):
            return JobDone(refusal=str(refusal))
        errors, place = describe(error)
        return JobDone(errors=errors, place=place)


def _flushed(done: JobDone, recording: Recording) -> JobDone:
    try:
        recording.flush()
    except Exception as error:
        done["undelivered"] = str(error)
    done["intercepted"] = recording.intercepted_tools()
    return done
