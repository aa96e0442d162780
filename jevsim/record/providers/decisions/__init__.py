"""The APIs of decision models other than TypeSafe's own, one module each, and their table.

A row here is recorded, simulated and read at every entry point, and is a judge under its name.
"""

from jevsim.record.providers.decisions.api import DecisionApi
from jevsim.record.providers.decisions.cloudflare import CloudflareDecisions
from jevsim.record.providers.decisions.gemini import GeminiDecisions
from jevsim.record.providers.decisions.openai import OpenAIDecisions
from jevsim.record.providers.decisions.openrouter import OpenRouterDecisions
from jevsim.record.providers.decisions.vercel import VercelDecisions

DECISION_APIS: tuple[DecisionApi, ...] = (
    OpenAIDecisions(),
    GeminiDecisions(),
    OpenRouterDecisions(),
    VercelDecisions(),
    CloudflareDecisions(),
)
