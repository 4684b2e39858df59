"""The functions that the scoring SQL calls where SQL has none."""

import json
from collections.abc import Callable, Sequence
from fnmatch import fnmatchcase
from functools import cache, wraps
from typing import Any

import duckdb
import pyarrow as pa
from duckdb.func import FunctionNullHandling, PythonUDFType

from tracekit_collectors.errors import TracekitError
from tracekit_replay.matching import Matching, Rule
from tracekit_replay.scoring.arguments import Comparer, canonical, is_within, leaves
from tracekit_replay.scoring.similarity import similarity_measure
from tracekit_replay.scoring.text.free_text import changed_fact
from tracekit_replay.scoring.tools import is_read_only

_FINDING = pa.struct({"reason": pa.string(), "step": pa.string()})
_SQL_TYPES: dict[pa.DataType, str] = {
    pa.bool_(): "BOOLEAN",
    pa.float64(): "DOUBLE",
    pa.string(): "VARCHAR",
    pa.list_(pa.int64()): "BIGINT[]",
    _FINDING: "STRUCT(reason VARCHAR, step VARCHAR)",
    pa.list_(_FINDING): "STRUCT(reason VARCHAR, step VARCHAR)[]",
}


class Functions:
    def __init__(self, connection: duckdb.DuckDBPyConnection) -> None:
        self._connection = connection
        self.prepare(Matching(), [[]])
        self._offer(self.tool_role, "BIGINT VARCHAR BOOLEAN", pa.string())
        self._offer(self.argument_kinds, "BIGINT VARCHAR VARCHAR VARCHAR", pa.list_(pa.int64()))
        self._offer(self.argument_differences, "BIGINT VARCHAR VARCHAR VARCHAR", pa.list_(_FINDING))
        self._offer(self.has_argument, "VARCHAR VARCHAR", pa.bool_())
        self._offer(self.similarity, "VARCHAR VARCHAR", pa.float64())
        self._offer(self.tolerance, "BIGINT", pa.float64())
        self._offer(self.answer_fault, "VARCHAR VARCHAR", _FINDING)

    def prepare(self, matching: Matching, rule_sets: Sequence[Sequence[Rule]]) -> None:
        self._matching, self._rule_sets = matching, rule_sets
        self._comparer = cache(
            lambda rule_set, tool: Comparer(tool, rule_sets[rule_set], rewording=matching.match == "effects")
        )
        self.failure: TracekitError | None = None

    def tool_role(self, rule_set: int, tool: str, declared: bool | None) -> str:
        for rule in self._rule_sets[rule_set]:
            if rule.ignore and rule.arg is None and fnmatchcase(tool, rule.tool):
                return "ignored"
        return "read" if is_read_only(tool, declared, self._matching.read_only) else "write"

    def argument_kinds(self, rule_set: int, tool: str, golden: str, trial: str) -> list[int]:
        """A number for each of the golden's calls and then the trial's, equal where the arguments match."""
        comparer, expected, given = self._comparer(rule_set, tool), json.loads(golden), json.loads(trial)
        numbers: dict[Any, int] = {}
        kinds = [numbers.setdefault(canonical(args), len(numbers)) for args in expected]
        partners = comparer.partners(expected, given)
        return kinds + [
            kinds[partners[i]] if i in partners else numbers.get(canonical(a), -1)
            for i, a in enumerate(given)
        ]

    def argument_differences(self, rule_set: int, tool: str, golden: str, trial: str) -> list[Any]:
        differences = self._comparer(rule_set, tool).differences(json.loads(golden), json.loads(trial))
        return [(difference.reason(tool), difference.step(tool)) for difference in differences]

    def has_argument(self, args: str | None, pattern: str | None) -> bool:
        found = leaves(json.loads(args or "{}"))
        return any(value is not None and is_within(path, pattern) for path, value in found)

    def similarity(self, golden: str, trial: str) -> float:
        return similarity_measure(self._matching.similarity)(golden, trial)

    def tolerance(self, rule_set: int) -> float:
        return self._matching.tolerance

    def answer_fault(self, golden: str, trial: str) -> Any:
        fault = changed_fact(golden, trial)
        return fault and (f"the answer {fault}", "answer differs")

    def _offer(self, function: Callable[..., Any], parameters: str, returns: pa.DataType) -> None:
        @wraps(function)
        def on_columns(*columns: Any) -> Any:
            try:
                return pa.array(list(map(cache(function), *(c.to_pylist() for c in columns))), returns)
            except TracekitError as error:
                self.failure = error  # DuckDB keeps only its text.
                raise

        self._connection.create_function(
            function.__name__,
            on_columns,
            [duckdb.sqltype(name) for name in parameters.split()],
            duckdb.sqltype(_SQL_TYPES[returns]),
            type=PythonUDFType.ARROW,
            null_handling=FunctionNullHandling.SPECIAL,
            side_effects=True,
        )
