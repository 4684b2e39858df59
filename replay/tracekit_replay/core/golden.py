"""The format of a golden."""

import json
from typing import Annotated, Any

from pydantic import AwareDatetime, Field, PositiveInt, StringConstraints

from tracekit_collectors.core.settings import Section
from tracekit_replay.core.case_state import CaseState
from tracekit_replay.core.expectations import Expectations
from tracekit_replay.core.rules import MatchMode, Rule
from tracekit_replay.core.workspace import Workspace

FORMAT_VERSION = 1
Claim = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]


class GoldenCall(Section):
    name: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
    args: Any = Field(default_factory=dict)
    result: Any = None
    error: str | None = None
    state_changes: dict[str, Any] | None = None
    """What the tool changed in the agent's own state, which playback changes again."""
    read_only: bool | None = None
    inside: str | None = None
    """The tool that made this call, where the agent did not."""
    carried_over: bool = False
    """`accept` derived its result from another recording; no tool gave it."""
    borrowed: bool = False
    """It comes from another run's trace, and holds only until the trial has written something."""

    @property
    def has_result(self) -> bool:
        """A tool that returned null has a recording. A call that was written with no result has none."""
        return "result" in self.model_fields_set

    @property
    def key(self) -> str:
        """Equal for calls to one tool with the very same arguments."""
        return json.dumps([self.name, self.args], sort_keys=True)

    @property
    def outcome(self) -> tuple[Any, ...]:
        return self.result, self.error, self.state_changes

    def document(self) -> dict[str, Any]:
        answered = self.has_result and self.error is None
        return _document(self, ("name", "args", "result") if answered else ("name", "args"))


class GoldenApproval(Section):
    """A question that the run put to a person. A replay gives the same answer."""

    name: str
    """The tool that waited, or the graph's node if no tool call did."""
    args: Any = Field(default_factory=dict)
    approved: bool = True
    answer: Any = None
    """What the run is resumed with, such as the reason for a denial."""
    asked_by_tool: bool = False
    """The tool asked from code that does not show it, such as an MCP server's."""

    @property
    def is_by_server(self) -> bool:
        """Tells whether it is an MCP confirmation, by its own answer or by LangChain's list of those."""
        keys = self.answer.keys() if isinstance(self.answer, dict) else set()
        return self.asked_by_tool and not keys.isdisjoint(("action", "responses"))

    def document(self) -> dict[str, Any]:
        return _document(self, ("name", "args", "approved"))


class ModelTurn(Section):
    """One reply of the model."""

    text: str | None = None
    calls: list[GoldenCall] = Field(default_factory=list)

    def document(self) -> dict[str, Any]:
        return _document(self, ())


class Source(Section):
    trace_id: str | None = None
    response_model: str | None = None


class Behaviour(Section):
    """One accepted way to handle an input."""

    tool_calls: list[GoldenCall]
    output_text: str | None = None
    handoffs: list[str] | None = None
    """The agents that were given control, in order. With None, hand-offs are not checked."""
    approvals: list[GoldenApproval] = Field(default_factory=list)
    source: Source | None = None
    model_turns: list[ModelTurn] = Field(default_factory=list)
    """Only where they do not follow from the calls and the answer, as with a hand-off."""

    def replies(self) -> list[ModelTurn]:
        """What a model would have to say to make the agent behave so."""
        asked = [GoldenCall(name=call.name, args=call.args) for call in self.tool_calls if not call.inside]
        plain = [*(ModelTurn(calls=[call]) for call in asked), ModelTurn(text=self.output_text)]
        return self.model_turns or plain

    @property
    def path(self) -> list[str]:
        return [call.name for call in self.tool_calls]

    def document(self) -> dict[str, Any]:
        return _document(self, ("tool_calls", "output_text"))


class Turn(Behaviour):
    input: Any
    time: AwareDatetime | None = None
    """When the run happened. A trial's clock starts there, in that zone."""
    context: dict[str, Any] = Field(default_factory=dict)
    """What the run was given beside its input: `deps`, `config`, `state`, or keys of the user's own."""
    variants: list[Behaviour] = Field(default_factory=list)
    """Other accepted ways to handle the input."""
    must_say: list[Claim] = Field(default_factory=list)
    must_not_say: list[Claim] = Field(default_factory=list)

    @property
    def has_claims(self) -> bool:
        return bool(self.must_say or self.must_not_say)

    def behaviours(self) -> list[Behaviour]:
        return [self, *self.variants]

    def document(self) -> dict[str, Any]:
        return _document(self, ("input", "tool_calls", "output_text"))


class Golden(Turn):
    """The top-level calls and answer are the first variant of the first turn."""

    format: PositiveInt = FORMAT_VERSION
    history: list[dict[str, Any]] = Field(default_factory=list)
    """The {role, content} messages that came before `input`."""
    turns: list[Turn] = Field(default_factory=list)
    """Further turns of the same conversation."""
    recordings: list[GoldenCall] = Field(default_factory=list)
    """Calls that playback can answer, but that no trial has to make."""
    tags: list[str] = Field(default_factory=list)
    match: MatchMode | None = None
    rules: list[Rule] = Field(default_factory=list)
    expect: Expectations = Field(default_factory=Expectations)
    state: CaseState | None = None
    workspace: Workspace | None = None
    stand_ins: list[str] = Field(default_factory=list)
    """The values that took the place of personal data. They must not reach a live tool."""
    prompt_stand_ins: list[str] = Field(default_factory=list)
    """The places at which the system prompt holds the real values, with their stand-ins between « and »."""

    @property
    def all_turns(self) -> list[Turn]:
        return [self, *self.turns]

    @property
    def all_behaviours(self) -> list[Behaviour]:
        return [behaviour for turn in self.all_turns for behaviour in turn.behaviours()]

    @property
    def accepted_calls(self) -> list[GoldenCall]:
        """Of every variant of every turn."""
        return [call for behaviour in self.all_behaviours for call in behaviour.tool_calls]

    @property
    def workspace_tools(self) -> list[str]:
        return self.workspace.tools if self.workspace else []

    def without_workspace_calls(self) -> "Golden":
        """Those calls are never compared, since the files that they leave are."""
        if not self.workspace:
            return self
        golden = self.model_copy(deep=True)
        for each in golden.all_behaviours:
            each.tool_calls = [call for call in each.tool_calls if call.name not in self.workspace.tools]
        return golden

    def by_turn(self) -> list["Golden"]:
        """One golden for each turn, to be played back and scored by itself."""
        if not self.turns:
            return [self]
        later = [self.model_copy(update={**dict(turn), "turns": []}) for turn in self.turns]
        return [self.model_copy(update={"turns": []}), *later]


def _document(part: Section, first: tuple[str, ...]) -> dict[str, Any]:
    """As in the file: the keys in `first`, then the others that are not at their defaults."""
    nested = {
        key: [item.document() for item in value]
        for key, value in vars(part).items()
        if isinstance(value, list) and value and hasattr(value[0], "document")
    }
    values = {
        **part.model_dump(mode="json", by_alias=True, exclude_defaults=True, exclude={*first, *nested}),
        **part.model_dump(mode="json", include={*first} - {*nested}),
        **nested,
    }
    return {key: values[key] for key in (*first, *type(part).model_fields) if key in values}
