"""What the agent is made of besides its code: files, variables and packages."""

import ast
import glob
import re
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from tracekit.nightly.providers import PROVIDER_VARIABLES, provider_variables
from tracekit.nightly.source import Module, Source
from tracekit_collectors.core.location import SETTINGS_FILE
from tracekit_collectors.core.tokens import token_variable
from tracekit_replay.core.source_files import holds_settings
from tracekit_replay.project import Project
from tracekit_replay.trial.agents import agent_kind

DEPENDENCY_FILES = (
    "uv.lock",
    "poetry.lock",
    "Pipfile.lock",
    "requirements.txt",
    "pyproject.toml",
    "setup.py",
    "package.json",
    "package-lock.json",
)
_KNOWLEDGE_FOLDERS = {"knowledge", "knowledge_base", "knowledgebase", "kb", "corpus"}
_DATA_FILE = re.compile(r"\w[\w./-]{0,200}\.(ya?ml|toml|json|txt|md|j2|jinja2?|prompt)")
_MODEL_VARIABLE = re.compile(
    r"(OPENAI|ANTHROPIC|GEMINI|GOOGLE_API|MISTRAL|GROQ|COHERE|OPENROUTER|TOGETHER|DEEPSEEK|FIREWORKS|XAI|HF|LLM|MODEL)"
    r"\w*_(KEY|TOKEN)$|^AZURE_OPENAI_\w+$"
)
_RUNNERS_OWN = re.compile(
    r"(GITHUB|RUNNER|ACTIONS|TRACEKIT|REGRESSION)_|(HOME|PATH|USER|PWD|CI|LANG|TMPDIR)$"
)


def tool_mode(project: Project) -> list[str]:
    """What is left to choose before a command or a URL can be replayed."""
    if not project.agent or agent_kind(project.agent) == "python" or project.settings.tools:
        return []
    return [
        f'Replay refuses a command or a URL until {SETTINGS_FILE} has tools = "recorded", for one that asks '
        'playback before each tool call (docs/playback-protocol.md), or tools = "live", to run its tools.'
    ]


def knowledge_patterns(source: Source) -> list[str]:
    folders = [folder for folder in list(source.folders)[1:] if folder.name.lower() in _KNOWLEDGE_FOLDERS]
    return [_pattern(source.root, folder) for folder in folders if not set(folder.parents) & set(folders)]


def watch_patterns(source: Source, modules: list[Module]) -> list[str]:
    """Whole packages, so that a module which is added later is watched too."""
    root = source.root
    tops = {root / module.path.relative_to(root).parts[0] for module in modules}
    tops |= {path for path in root.iterdir() if holds_settings(path.name)}
    named = {
        path
        for module in modules
        for text in filter(_DATA_FILE.fullmatch, module.words)
        if ".." not in text and (path := root / text).is_file() and tops.isdisjoint(path.parents)
    }
    patterns = {"*.py" if path.suffix == ".py" else _pattern(root, path) for path in tops | named}
    return sorted(patterns - {"tracekit.toml"})


def secret_names(modules: list[Module]) -> list[str]:
    """The model's keys, and what the agent cannot start without. Played-back tools need none."""
    variables = {word for module in modules for word in module.words if _MODEL_VARIABLE.search(word)}
    variables.update(name for module in modules for name in _required(module))
    own = {
        name for name in variables if re.fullmatch(r"[A-Z][A-Z0-9_]*", name) and not _RUNNERS_OWN.match(name)
    }
    return sorted(provider_variables(modules) | own)


def placeholder(secret: str) -> str:
    """What stands for a secret in contract mode, where a client must start but reaches no provider."""
    if not (_MODEL_VARIABLE.search(secret) or secret in PROVIDER_VARIABLES):
        return ""
    return "https://contract-mode.invalid" if secret.endswith(("_ENDPOINT", "_URL", "_BASE")) else "unused"


def store_secret_names(store: str) -> list[str]:
    if store.startswith("s3://"):
        return ["AWS_ACCESS_KEY_ID", "AWS_REGION", "AWS_SECRET_ACCESS_KEY"]
    return [token_variable("write")] if "://" in store else []


def install_commands(root: Path) -> list[str]:
    """For the project's own dependencies, into the Python that is on PATH."""
    commands = _python_commands(root)
    if (root / "package.json").is_file():
        commands.append("npm ci" if (root / "package-lock.json").is_file() else "npm install")
    return commands


def _python_commands(root: Path) -> list[str]:
    requirements = '"$RUNNER_TEMP/requirements.txt"'
    by_file = {
        "uv.lock": [
            "pip install uv",
            f"uv export --quiet --frozen --no-hashes --no-emit-package tracekit-agents -o {requirements}",
            f"pip install -r {requirements}",
        ],
        "poetry.lock": ["pip install poetry", "POETRY_VIRTUALENVS_CREATE=false poetry install --no-root"],
        "Pipfile.lock": ["pip install pipenv", "pipenv sync --system"],
        "requirements.txt": ["pip install -r requirements.txt"],
        "setup.py": ["pip install -e ."],
    }
    if commands := next((commands for name, commands in by_file.items() if (root / name).is_file()), None):
        return commands
    with suppress(OSError, ValueError):
        project = tomllib.loads((root / "pyproject.toml").read_text("utf-8-sig"))
        if "build-system" in project:
            return ["pip install -e ."]
        if "project" in project:
            return ["pip install uv", "uv pip install --system -r pyproject.toml"]
    return []


def _pattern(root: Path, path: Path) -> str:
    return glob.escape(path.relative_to(root).as_posix()) + ("/**" if path.is_dir() else "")


def _required(module: Module) -> Iterator[str]:
    for node in module.nodes:
        match node:
            case ast.Subscript(table, ast.Constant(str(name)), ast.Load()) if (
                module.expand(table) == "os.environ"
            ):
                yield name
