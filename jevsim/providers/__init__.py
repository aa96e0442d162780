"""What each API looks like: one module an API, and the table that lists them."""

from jevsim.providers.anthropic import Anthropic
from jevsim.providers.jev import Jev
from jevsim.providers.openai import OpenAI
from jevsim.providers.provider import Provider

# Of several that share a path, the first gets the requests of clients that name none.
PROVIDERS: dict[str, Provider] = {api.name: api for api in (Jev(), Anthropic(), OpenAI())}
