"""The providers' APIs, one package each, and the table that lists them."""

from jevsim.record.providers.anthropic import Anthropic
from jevsim.record.providers.bedrock import Bedrock
from jevsim.record.providers.cohere import Cohere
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
