"""smolagents. The SDKs' spans stay, since only they name the response model."""

from typing import Any

from openinference.instrumentation.smolagents import SmolagentsInstrumentor
from smolagents import AgentImage, MultiStepAgent, Tool

from tracekit.recorder import tool_spans
from tracekit.recorder.calls import Call
from tracekit.recorder.frameworks import start_instrumentor
from tracekit.recorder.patching import Hook, around
from tracekit.recorder.values import add_media


def record() -> None:
    start_instrumentor(SmolagentsInstrumentor())


def intercept() -> None:
    add_media(AgentImage, lambda image: {"image": image.to_raw()}, lambda fields: AgentImage(fields["image"]))

    @around(Tool, "__call__")
    def call_tool(original: Hook, self: Any, *args: Any, **kwargs: Any) -> Any:
        if self.name == "final_answer":
            return original(self, *args, **kwargs)
        call = Call(self.name, _arguments(self, args, kwargs), self.forward)
        tool_spans.keep_arguments(call)
        return tool_spans.keep_result(call.play(lambda: original(self, *args, **kwargs)))

    @around(MultiStepAgent, "__call__")
    def call_agent(original: Hook, self: Any, task: str, **kwargs: Any) -> Any:
        return Call(self.name, {"task": task, **kwargs}, is_agent=True).play(
            lambda: original(self, task, **kwargs)
        )


def prepare_trials() -> None:
    from tracekit.recorder import known_tools

    known_tools.tool_classes[Tool] = lambda tool: [tool.name] if _has_plain_call(tool) else []
    known_tools.tool_classes[MultiStepAgent] = lambda agent: agent.managed_agents


def _arguments(tool: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
    named = {name: value for name, value in kwargs.items() if name != "sanitize_inputs_outputs"}
    if len(args) == 1 and not named and isinstance(args[0], dict) and args[0].keys() <= tool.inputs.keys():
        return args[0]
    return dict(zip(tool.inputs, args, strict=False), **named)


def _has_plain_call(tool: Any) -> bool:
    return next(kind for kind in type(tool).__mro__ if "__call__" in vars(kind)) is Tool
