"""A loopback server for the decision APIs, with made-up answers. It shares no code with jevsim.

Each route refuses what its service's client would not send, and answers in that client's shapes.
"""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

KEY = "made-up-key-0123456789"
JEV = "jev-1.14.0"
# By judge, the model that the tests ask for.
MODELS = {
    "openai-decisions": "gpt-6-luna",
    "gemini-decisions": "gemini-decision-1",
    "openrouter-decisions": "~typesafe/jev-latest",
    "vercel-decisions": "typesafe-ai/jev",
    "cloudflare-decisions": "typesafe/jev",
}
JUDGES = [f"{name}:{model}" for name, model in MODELS.items()]


def first_option(api, state, key, count):
    return [0.8, 0.2, *[0.0] * (count - 2)]


class FakeDecisions(ThreadingHTTPServer):
    """`requests` holds each path and body. `script` queues `(status, body)` replies to send first.

    `shares(api, state, key, count)` gives each option's probability, or None to refuse.
    """

    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests, self.script = [], []
        self.shares = first_option

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.005,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def variables(self):
        keys = ("OPENAI_API_KEY", "GEMINI_API_KEY", "OPENROUTER_API_KEY", "AI_GATEWAY_API_KEY")
        return dict.fromkeys((*keys, "CLOUDFLARE_API_TOKEN"), KEY) | {
            "OPENAI_BASE_URL": f"{self.url}/v1",
            "GOOGLE_GEMINI_BASE_URL": self.url,
            "OPENROUTER_BASE_URL": f"{self.url}/api/v1",
            "AI_GATEWAY_BASE_URL": f"{self.url}/v4/ai",
            "CLOUDFLARE_BASE_URL": self.url,
            "CLOUDFLARE_ACCOUNT_ID": "0123abcd",
        }

    def reply(self, path, headers, body):
        self.requests.append((path, body))
        if KEY not in (headers["x-goog-api-key"] or headers["authorization"]):
            return 401, {"error": {"message": "Bad key"}}
        if self.script:
            return self.script.pop(0)
        try:
            match path:
                case "/v1/decisions" | "/v1beta/decisions" if headers["x-goog-api-key"]:
                    return 200, self._gemini(**body)
                case "/v1/decisions":
                    return 200, self._openai(**body)
                case "/api/alpha/decisions":
                    return 200, self._openrouter(**body)
                case "/v4/ai/decision-model":
                    assert headers["ai-model-id"] == "typesafe-ai/jev"
                    assert headers["ai-gateway-protocol-version"] == "0.0.1"
                    return 200, self._vercel(**body)
                case "/accounts/0123abcd/ai/run":
                    assert body["model"] == "typesafe/jev"
                    job = {"state": "Completed", "result": self._jev("cloudflare", **body["input"])}
                    return 200, {"success": True, "errors": [], "result": job}
        except (AssertionError, KeyError, TypeError) as error:
            return 400, {"error": {"message": repr(error)}}
        return 404, {"error": {"message": "No such route"}}

    def _openai(self, model, input, questions):
        assert 1 <= len(questions) <= 400
        answers = []
        for question in questions:
            kind = question["type"]
            assert isinstance(question["instructions"], str) and "criteria" not in question
            listed = question[{"predicate": "type", "choice": "choices", "score": "levels"}[kind]]
            count = 2 if kind == "predicate" else len(listed)
            shares = self.shares("openai", input, question.get("name"), count)
            answer = {"type": kind, "name": question.get("name"), "confidence": 0.123}
            if shares is None:
                answer = {"type": "refusal", "name": question.get("name")}
            elif kind == "predicate":
                answer = {"type": kind, "name": question.get("name"), "probability": shares[1]}
            elif kind == "choice":
                answer["choice"] = listed[shares.index(max(shares))]["value"]
                values = [{"value": choice["value"]} for choice in listed]
            else:
                answer["score"] = sum(level * p for level, p in enumerate(shares))
                values = [{"value": i, "label": level["label"]} for i, level in enumerate(listed)]
            if "confidence" in answer:
                pairs = zip(values, shares, strict=True)
                answer["probabilities"] = [value | {"probability": p} for value, p in pairs]
            answers.append(answer)
        usage = {
            "input_tokens": 1000,
            "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
            "output_tokens": 0,
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": 1000,
        }
        return {"model": model, "answers": answers, "usage": usage}

    def _gemini(self, model, input, questions):
        for question in questions.values():
            criteria = question.get("criteria", {})
            texts = criteria if question["type"] == "score" else criteria.values()
            assert all(isinstance(text, str) for text in (input, question["instructions"], *texts))
            if question["type"] == "noul":
                assert criteria.keys() <= {"true_description", "false_description"}
        answers = self._jev("gemini", input, questions)["answers"]
        for answer in answers.values():
            answer["confidence"] = 0.8
        return {"answers": answers, "usage": {"total_input_tokens": 1000, "total_output_tokens": 0}}

    def _openrouter(self, model, state, questions, session_id=None):
        for question in questions.values():
            assert question["instructions"]
            if question["type"] == "noul" and "criteria" in question:
                assert question["criteria"].keys() == {"true", "false"}
        own = {"id": f"gen-{len(self.requests)}", "model": "typesafe/jev-1.14-20261014"}
        return self._jev("openrouter", state, questions) | own

    def _vercel(self, questions, **body):
        (part,) = body["stateParts"]
        state = part["value" if part["type"] == "json" else "text"]
        assert all(question["type"] != "noul" for question in questions.values())
        answers = self._jev("vercel", state, questions)["answers"]
        confidences = {key: a.pop("confidence") for key, a in answers.items() if "confidence" in a}
        for key, answer in answers.items():
            if "noul" in answer:
                answers[key] = {"type": "boolean", "probability": answer["noul"]}
        metadata = {
            "typesafe": {"confidence": confidences},
            "gateway": {"generationId": f"gen_{len(self.requests)}"},
        }
        usage = {"inputTokens": 1000, "outputTokens": 20}
        return {"answers": answers, "usage": usage, "providerMetadata": metadata}

    def _jev(self, api, state, questions):
        answers = {}
        for key, question in questions.items():
            kind = question["type"]
            names = ["false", "true"] if kind in ("noul", "boolean") else list(question["criteria"])
            if kind == "score":
                names = [str(level) for level in range(len(names))]
            shares = self.shares(api, state, key, len(names))
            if shares is None:
                answers[key] = {"type": "refusal"}
            elif kind in ("noul", "boolean"):
                answers[key] = {"type": "noul", "noul": shares[1]}
            else:
                probabilities = dict(zip(names, shares, strict=True))
                answers[key] = {"type": kind, "confidence": 0.5, "probabilities": probabilities}
                if kind == "choice":
                    answers[key]["choice"] = max(probabilities, key=probabilities.get)
                else:
                    answers[key]["score"] = sum(level * p for level, p in enumerate(shares))
                    answers[key]["legend"] = dict(zip(names, question["criteria"], strict=True))
        usage = {"input_tokens": 1000, "output_tokens": 20}
        return {"model": JEV, "answers": answers, "usage": usage}


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        status, answer = self.server.reply(self.path, self.headers, body)
        content = json.dumps(answer).encode()
        self.send_response(status)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass
