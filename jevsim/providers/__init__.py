"""What each API looks like: one module an API, and the table that lists them."""

from jevsim.providers.anthropic import Anthropic
from jevsim.providers.bedrock import Bedrock
from jevsim.providers.cohere import Cohere
from jevsim.providers.gemini import Gemini, Vertex
from jevsim.providers.jev import Jev
from jevsim.providers.ollama import Ollama
from jevsim.providers.openai import Azure, OpenAI
from jevsim.providers.provider import Provider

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
