"""Simulated embeddings."""

from typing import Any

from jevsim.core.wire.messages import SIMULATED_MODEL
from jevsim.record.providers.embeddings import EmbeddingFormat, Vector, in_base64
from jevsim.record.providers.provider import Json


def _read(body: Json, model: str) -> tuple[list[Any], Any]:
    given = body["input"]
    # A list of numbers is the tokens of one text.
    if not isinstance(given, list) or (given and isinstance(given[0], int)):
        given = [given]
    usual = 3072 if "3-large" in model else 1536
    return given, body.get("dimensions") or usual


def _list(vectors: list[Vector], request: Json) -> Json:
    write = in_base64 if request.get("encoding_format") == "base64" else list
    return {
        # Mistral's clients demand an id.
        "id": SIMULATED_MODEL,
        "object": "list",
        "model": SIMULATED_MODEL,
        "data": [
            {"object": "embedding", "index": index, "embedding": write(vector)}
            for index, vector in enumerate(vectors)
        ],
        "usage": {"prompt_tokens": 0, "total_tokens": 0},
    }


EMBEDDINGS = EmbeddingFormat(_read, _list, ("input",))
