"""Stand-ins for credentials offline, where clients need one to start and must get no real one."""

import os
from collections.abc import Collection, Iterator, Mapping

import msgspec

from jevsim.core.environment import REPLACED
from jevsim.core.wire.messages import Reply
from jevsim.record.backends.backend import Backend
from jevsim.record.intercept.hosts import AllowedHosts
from jevsim.record.providers import PROVIDERS
from jevsim.record.providers.credentials import PLACEHOLDER_KEY
from jevsim.record.providers.provider import Json, Provider

# The variables that hold a key to a model's API, by a part of the host that takes it. A cloud's
# credentials are not among them, since its other services need them too.
_MODEL_KEYS = {
    "typesafe.ai": ("TYPESAFE_API_KEY",),
    "openai.com": ("OPENAI_API_KEY", "OPENAI_ADMIN_KEY"),
    "anthropic.com": ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN"),
    "openai.azure.com": (
        *("AZURE_OPENAI_API_KEY", "AZURE_OPENAI_KEY", "AZURE_OPENAI_AD_TOKEN", "AZURE_API_KEY"),
        *("AZURE_AI_API_KEY", "ANTHROPIC_FOUNDRY_API_KEY"),
    ),
    "generativelanguage.googleapis.com": ("GEMINI_API_KEY", "GOOGLE_GENERATIVE_AI_API_KEY"),
    "googleapis.com": ("GOOGLE_API_KEY",),
    "bedrock": ("AWS_BEARER_TOKEN_BEDROCK",),
    "cohere.com": ("CO_API_KEY", "COHERE_API_KEY"),
    "ollama.com": ("OLLAMA_API_KEY",),
    "groq.com": ("GROQ_API_KEY",),
    "mistral.ai": ("MISTRAL_API_KEY", "CODESTRAL_API_KEY"),
    "openrouter.ai": ("OPENROUTER_API_KEY",),
    "together": ("TOGETHER_API_KEY", "TOGETHERAI_API_KEY", "TOGETHER_AI_API_KEY"),
    "fireworks.ai": ("FIREWORKS_API_KEY", "FIREWORKS_AI_API_KEY"),
    "deepseek.com": ("DEEPSEEK_API_KEY",),
    "deepinfra.com": ("DEEPINFRA_API_KEY",),
    "x.ai": ("XAI_API_KEY", "GROK_API_KEY"),
    "perplexity.ai": ("PERPLEXITY_API_KEY", "PERPLEXITYAI_API_KEY", "PPLX_API_KEY"),
    "cerebras.ai": ("CEREBRAS_API_KEY",),
    "sambanova.ai": ("SAMBANOVA_API_KEY",),
    "nvidia.com": ("NVIDIA_API_KEY", "NVIDIA_NIM_API_KEY"),
    "moonshot": ("MOONSHOT_API_KEY", "MOONSHOTAI_API_KEY"),
    "aliyuncs.com": ("DASHSCOPE_API_KEY",),
    "voyageai.com": ("VOYAGE_API_KEY",),
    "replicate.com": ("REPLICATE_API_TOKEN", "REPLICATE_API_KEY"),
    "vercel.sh": ("AI_GATEWAY_API_KEY",),
}
_HOST_OF_KEY = {name: host for host, names in _MODEL_KEYS.items() for name in names}
# The clients that speak another provider's API and refuse to start without a key of their own, by
# module: their classes, and the key's variable.
HOSTED_CLIENTS = {
    "groq": (("Groq", "AsyncGroq"), "GROQ_API_KEY"),
    "together": (("Together", "AsyncTogether"), "TOGETHER_API_KEY"),
    "cerebras.cloud.sdk": (("Cerebras", "AsyncCerebras"), "CEREBRAS_API_KEY"),
    "anthropic.lib.foundry": (
        ("AnthropicFoundry", "AsyncAnthropicFoundry"),
        "ANTHROPIC_FOUNDRY_API_KEY",
    ),
}
HOSTED_KEYS = {variable: PLACEHOLDER_KEY for _, variable in HOSTED_CLIENTS.values()}


class Placeholders:
    """The placeholders that have been put in the environment, for variables that were not set."""

    def __init__(self) -> None:
        # What each variable held before, and the placeholder that it has now.
        self._replaced: dict[str, tuple[str | None, str]] = {}

    def supply(self, placeholders: Mapping[str, str]) -> None:
        for name, placeholder in placeholders.items():
            if not os.environ.get(name, "").strip():
                self._replaced[name] = os.environ.get(name), placeholder
                os.environ[name] = placeholder

    def withdraw(self) -> None:
        _restore(self._replaced, list(self._replaced))
        for provider in PROVIDERS.values():
            provider.forget_placeholders()


def real_keys(environ: Mapping[str, str], *allowed: AllowedHosts) -> list[str]:
    """List the variables that hold a model's key, except those that an allowed host may need."""
    return [
        name
        for name in _HOST_OF_KEY.keys() & environ
        if environ[name].strip()
        and not any(hosts.spells_out(_HOST_OF_KEY[name]) for hosts in allowed)
    ]


def withhold_keys(names: Collection[str]) -> None:
    """Put placeholders in these variables, and give back the keys of all others."""
    _restore(REPLACED, [name for name in REPLACED if name not in names])
    for name in names:
        if os.environ[name] != PLACEHOLDER_KEY:
            REPLACED[name] = os.environ[name], PLACEHOLDER_KEY
            os.environ[name] = PLACEHOLDER_KEY


def _restore(replaced: dict[str, tuple[str | None, str]], names: list[str]) -> None:
    """Restore each of these variables, unless the code has set it since."""
    for name in names:
        before, placeholder = replaced.pop(name)
        if os.environ.get(name) != placeholder:
            continue
        if before is None:
            del os.environ[name]
        else:
            os.environ[name] = before


def wanted_hosted_keys(backend: Backend) -> dict[str, str]:
    """Return the placeholders of `HOSTED_CLIENTS`, unless a cassette is being replayed.

    A cassette doesn't say which host answered, and an application may choose its provider by the
    keys that are set. There a hook gives each of these clients its placeholder as it starts.
    """
    return {} if backend.cassette and backend.cassette.paths else HOSTED_KEYS


def wanted_providers(backend: Backend) -> Iterator[Provider]:
    """Yield the providers that an offline backend could answer.

    An application may choose its provider by the keys that it finds. So a replay sets those of the
    less common providers only if its cassette is empty or holds a call to them.
    """
    recorded = backend.cassette.paths if backend.cassette and not backend.simulation else None
    return (provider for provider in PROVIDERS.values() if provider.is_wanted(recorded))


def placeholder_reply(content: str | Json) -> Reply:
    """Make the reply to a client that asks a service for its credentials."""
    # Google's libraries know a metadata server by this header.
    headers = {"metadata-flavor": "Google"}
    if isinstance(content, str):
        return Reply(200, headers | {"content-type": "text/plain"}, content.encode())
    return Reply(200, headers | {"content-type": "application/json"}, msgspec.json.encode(content))
