"""A run as a Parquet file of one row.

`record` is the whole run. The other columns repeat parts of it, so that a view parses only what it
shows. All are JSON: the record can gain fields while the file's schema stays as it is.
"""

import json
import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, Any

import pyarrow as pa
from pydantic_core import to_json

from tracekit_collectors.core.errors import TracekitError
from tracekit_collectors.core.json_text import json_text
from tracekit_collectors.core.views import Folder
from tracekit_replay.causes.text import digest
from tracekit_replay.core.records import Cause, Run
from tracekit_replay.history.measures import measure
from tracekit_replay.run.summary import by_case

if TYPE_CHECKING:
    from tracekit_collectors.store import AnyStore

FORMAT = 1
CLOCK_SKEW = timedelta(minutes=5)
"""The clocks of two machines that share a history may differ by this much."""
NEWER_FORMAT = "was written by a newer tracekit. Upgrade tracekit to read it."
_PARTS = ("summary", "cases", "trials", "scores", "record")
_COLUMNS: dict[str, pa.DataType] = {"format": pa.int32(), **dict.fromkeys(_PARTS, pa.string())}
RUNS = Folder("runs", pa.schema(_COLUMNS))
_NAME = re.compile(r"(\d{8}T\d{12}Z)_([0-9a-f]+)_([a-z]+)_([a-z]+)_([\w.-]+)")


@dataclass(frozen=True)
class RunFile:
    """A file's name. It sorts by time, and says enough to find a run without opening the others."""

    started: str
    suite_hash: str
    mode: str
    kind: str
    run_id: str

    @classmethod
    def of(cls, run: Run) -> "RunFile":
        return cls(stamp(run.started_at), digest(run.suite), run.mode, run.kind, run.run_id)

    @classmethod
    def parse(cls, name: str) -> "RunFile":
        if not (match := _NAME.fullmatch(name)):
            raise TracekitError(
                f"{RUNS.name}/{name}.parquet in the store is not named like a run. "
                "Give it back its name, or if it is a copy, move it out of that folder."
            )
        return cls(*match.groups())

    @property
    def is_in_the_future(self) -> bool:
        return self.started > stamp(datetime.now(UTC) + CLOCK_SKEW)

    @property
    def name(self) -> str:
        return f"{self.started}_{self.suite_hash}_{self.mode}_{self.kind}_{self.run_id}"

    def __str__(self) -> str:
        return f"{RUNS.name}/{self.name}.parquet in the store"


def stamp(time: datetime) -> str:
    return f"{time.astimezone(UTC):%Y%m%dT%H%M%S%f}Z"


def run_table(run: Run, changes: Sequence[Cause]) -> pa.Table:
    """`changes` are those since the run before."""
    record = run.model_dump()
    trials = by_case(run.trials)
    parts = {
        "summary": {
            **{key: value for key, value in record.items() if key not in ("cases", "trials", "observed")},
            **asdict(measure(run.trials)),
            "started_at": run.started_at.astimezone(UTC),
            "case_count": len(run.cases),
            "trial_count": sum(map(len, trials.values())),
            "changes": [{"kind": change.kind, "summary": change.summary} for change in changes],
        },
        "cases": [
            {**case, "trial_count": case["trials"], **asdict(measure(trials.get(case["case_id"], [])))}
            for case in record["cases"]
        ],
        "trials": [
            {key: value for key, value in trial.items() if key != "scores"} | result.match_tables
            for trial, result in zip(record["trials"], run.trials, strict=True)
        ],
        "scores": [
            {"case_id": trial["case_id"], "trial": trial["trial"], **score}
            for trial in record["trials"]
            for score in trial["scores"]
        ],
        "record": record,
    }
    row = {"format": FORMAT, **{name: _json(part) for name, part in parts.items()}}
    return pa.Table.from_pylist([row], RUNS.schema)


def _json(value: Any) -> str:
    try:
        return to_json(value, inf_nan_mode="null").decode()
    except ValueError:
        # Half a surrogate pair, as from a model's cut-off emoji, has no form in UTF-8.
        return json_text(value)


def read_parts(store: "AnyStore", file: RunFile, *parts: str) -> list[Any]:
    try:
        table = store.read_file(RUNS.name, file.name)
        if table["format"][0].as_py() <= FORMAT:
            return [json.loads(table[part][0].as_py()) for part in parts]
    except (TracekitError, LookupError, TypeError, ValueError) as error:
        raise TracekitError(
            f"{file} cannot be read. Restore it, or move it out of that folder. {error}"
        ) from None
    raise TracekitError(f"{file} {NEWER_FORMAT}")
