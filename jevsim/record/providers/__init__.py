"""The providers' APIs, one package each, and the table that lists them."""

from jevsim.record.providers.anthropic import Anthropic
from jevsim.record.providers.bedrock import Bedrock
from jevsim.record.providers.cohere import Cohere
from jevsim.record.providers.decisions import DECISION_APIS
from jevsim.record.providers.gemini import Gemini, Vertex
from jevsim.record.providers.jev import Jev
from jevsim.record.providers.ollama import Ollama
from jevsim.record.providers.openai import Azure, OpenAI
from jevsim.record.providers.provider import Provider

# Where a request could be for several, the first has it.
PROVIDERS: dict[str, Provider] = {
    provider.name: provider
    for provider in (
        Jev(),
        Anthropic(),
        Vertex(),
        Gemini(),
        Bedrock(),
        Ollama(),
        OpenAI(),
        Azure(),
        Cohere(),
    )
}


def _add_decision_apis() -> None:
    """Give each decision API to the providers that serve it, and list those that are new."""
    for api in DECISION_APIS:
        PROVIDERS.setdefault(api.provider.name, api.provider)
        for provider in PROVIDERS.values():
            if provider.api == api.provider.api:
                api.add_to(provider)


_add_decision_apis()
