"""Made-up LLM replies, in the shapes of the two APIs."""

import json
import math


def chat(text, tokens=None, model="made-up-llm", **fields):
    """`tokens` is a list of (token, {rival: probability})."""
    message = {"role": "assistant", "content": text, "refusal": fields.pop("refusal", None)}
    choice = {"index": 0, "message": message, "finish_reason": "stop"} | fields
    if tokens:
        choice["logprobs"] = {
            "content": [
                {
                    "token": token,
                    "logprob": math.log(rivals[token]),
                    "top_logprobs": [
                        {"token": r, "logprob": math.log(p)} for r, p in rivals.items()
                    ],
                }
                for token, rivals in tokens
            ]
        }
    usage = {"prompt_tokens": 200, "completion_tokens": 10}
    return 200, {"object": "chat.completion", "model": model, "choices": [choice], "usage": usage}


def picked(**shares):
    pick = max(shares, key=shares.get)
    tokens = [('{"', {'{"': 1}), ("answer", {"answer": 1}), ('":"', {'":"': 1}), (pick, shares)]
    return chat(json.dumps({"answer": pick}), [*tokens, ('"}', {'"}': 1})])


def message(text, stop_reason="end_turn"):
    usage = {"input_tokens": 200, "output_tokens": 10}
    content = [{"type": "text", "text": text}]
    return 200, {
        "model": "made-up-llm",
        "content": content,
        "stop_reason": stop_reason,
        "usage": usage,
    }


def letters_in(body):
    return list(json.loads(body["messages"][-1]["content"].split("\n\n")[1])["options"])


def first_option(body):
    """Gives the first option 0.8 and the second 0.2, in whichever way the request asks."""
    shares = dict(zip(letters_in(body), (0.8, 0.2), strict=False))
    if "system" in body:
        return message(json.dumps(shares))
    return picked(**shares) if body.get("logprobs") else chat(json.dumps(shares))
