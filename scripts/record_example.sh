#!/usr/bin/env bash
# Record one of the two cassettes from scratch. cassettes/README.md says what VENV must hold.
set -euo pipefail

bin=$(cd "${1:?usage: scripts/record_example.sh VENV [example|open-judges]}/bin" && pwd)
name=${2:-example}
cd "$(dirname "$0")/.."
judge_port=${JUDGE_PORT:-8731}
llm_port=${LLM_PORT:-8732}
llm=HuggingFaceTB/SmolLM2-135M-Instruct

scratch=$(mktemp -d)
trap 'kill $(jobs -p) 2>/dev/null || true; rm -r "$scratch"' EXIT

listening() { (: <"/dev/tcp/127.0.0.1/$1") 2>/dev/null; }

# serve PORT COMMAND...: start a server and wait until it listens.
serve() {
    local port=$1
    shift
    if listening "$port"; then
        echo "Port $port is taken. Set JUDGE_PORT or LLM_PORT to a free one." >&2
        exit 1
    fi
    OMP_NUM_THREADS=1 nice "$@" --port "$port" >"$scratch/$port.log" 2>&1 &
    until listening "$port"; do
        kill -0 $! 2>/dev/null || { cat "$scratch/$port.log" >&2; exit 1; }
        sleep 1
    done
}

serve "$llm_port" "$bin/transformers" serve "$llm" --host 127.0.0.1 --device cpu --dtype float32

# The SDKs want keys, and these servers ignore them. Setting both keeps real ones at home.
export TYPESAFE_BASE_URL=http://127.0.0.1:$judge_port TYPESAFE_API_KEY=unused-by-this-server
export OPENAI_BASE_URL=http://127.0.0.1:$llm_port/v1 OPENAI_API_KEY=unused-by-this-server

# A run with any error stops the script here, and the old cassette stays.
record() {
    for split in tuning holdout; do
        OMP_NUM_THREADS=1 "$bin/jevsim" run --mode record --concurrency 1 "$@" \
            --dataset "fixtures/example/dataset.$split.jsonl" \
            --labels "fixtures/example/labels.$split.jsonl" \
            --cassette "$scratch/$name.jsonl" --out "$scratch/$split.json"
    done
}

if [ "$name" = example ]; then
    serve "$judge_port" "$bin/python" scripts/serve_nli.py
    record --config cassettes/example.toml
else
    for judge in deberta_xsmall bart_large; do
        record --config fixtures/example/open-judges.toml --judge "python:scripts.open_judges:$judge"
    done
fi
mv "$scratch/$name.jsonl" "cassettes/$name.jsonl"
