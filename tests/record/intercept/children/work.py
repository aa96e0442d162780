"""What the children do. It imports little, since each new interpreter pays for that."""

import json
import os
import sys
import urllib.request

QUESTIONS = {"polite": {"type": "noul", "instructions": "Is the reply polite?"}}


def post(path, body, url=None):
    headers = {"authorization": f"Bearer {os.environ['TYPESAFE_API_KEY']}"}
    headers["content-type"] = "application/json"
    address = (url or os.environ["TYPESAFE_BASE_URL"]) + path
    request = urllib.request.Request(address, json.dumps(body).encode(), headers)
    with urllib.request.urlopen(request) as response:
        return json.load(response)


def set_key(key):
    os.environ["TYPESAFE_API_KEY"] = key


def ask(state, url=None):
    body = {"state": state, "model": "jev-latest", "questions": QUESTIONS}
    return post("/v1/systemone", body, url)["answers"]["polite"]["noul"]


def chat(prompt):
    body = {"model": "any", "messages": [{"role": "user", "content": prompt}]}
    return post("/v1/chat/completions", body)["choices"][0]["message"]["content"]


def ask_and_catch(state):
    try:
        return ask(state)
    except Exception as error:
        return f"{type(error).__name__}: {error}"


if __name__ == "__main__":
    print(json.dumps(ask_and_catch(sys.argv[1])))
