"""The frameworks and model providers that a project's source names."""

import re

import re2

from tracekit.nightly.source import Module
from tracekit.recorder.frameworks import FRAMEWORKS, Framework

_AZURE = r"azure.?(chat)?openai|providers\.azure|^azure(_openai)?:"
PROVIDER_VARIABLES = {
    "OPENAI_API_KEY": r"openai|^agents\.|^gpt-",
    **dict.fromkeys(("AZURE_OPENAI_API_KEY", "AZURE_OPENAI_ENDPOINT", "OPENAI_API_VERSION"), _AZURE),
    **dict.fromkeys(("AZURE_API_KEY", "AZURE_API_BASE", "AZURE_API_VERSION"), r"^azure/"),  # LiteLLM
    "ANTHROPIC_API_KEY": r"anthropic|^claude-",
    "GOOGLE_API_KEY": r"google.(genai|adk|generativeai)|^gemini[-/]|^google-gla:",
    "MISTRAL_API_KEY": r"mistral",
    "GROQ_API_KEY": r"groq",
    "CO_API_KEY": r"\bcohere\b",
    "OPENROUTER_API_KEY": r"openrouter",
    "AWS_BEARER_TOKEN_BEDROCK": r"bedrock",
}
"""What each provider's client reads, by a word in the name of a package, a class or a model."""
_OTHER_WAYS_TO_A_MODEL = r"^(agno|autogen\w*|dspy|haystack|litellm|ollama|semantic_kernel)\b|chat/completions"


def frameworks_of(modules: list[Module]) -> list[Framework]:
    """Those that the recorder has hooks for."""
    imported = {f"{name}." for module in modules for name in module.installed_imports}
    if any(name.startswith(("langchain", "langgraph")) for name in imported):
        imported.add("langchain_core.")  # on which they all stand
    return [each for each in FRAMEWORKS if any(name.startswith(f"{each.package}.") for name in imported)]


def provider_variables(modules: list[Module]) -> set[str]:
    return {
        key for key, sign in PROVIDER_VARIABLES.items() if any(_names(module, sign) for module in modules)
    }


def names_a_model(module: Module) -> bool:
    signs = "|".join([*PROVIDER_VARIABLES.values(), _OTHER_WAYS_TO_A_MODEL])
    # Most of a large project has nothing to do with a model, which its text shows faster than its tree.
    may_name = re2.search(f"(?i){signs.replace('^', '')}".encode(), module.text)
    return bool(frameworks_of([module]) or (may_name and _names(module, signs)))


def _names(module: Module, sign: str) -> bool:
    return any(re.search(sign, word, re.IGNORECASE) for word in (*module.words, *module.installed_imports))
