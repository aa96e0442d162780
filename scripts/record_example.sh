#!/usr/bin/env bash
# Record cassettes/example.jsonl from scratch. cassettes/README.md says what VENV must hold.
set -euo pipefail

bin=$(cd "${1:?usage: scripts/record_example.sh VENV}/bin" && pwd)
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

serve "$judge_port" "$bin/python" scripts/serve_nli.py
serve "$llm_port" "$bin/transformers" serve "$llm" --host 127.0.0.1 --device cpu --dtype float32

# The SDKs want keys, and these servers ignore them. Setting both keeps real ones at home.
export TYPESAFE_BASE_URL=http://127.0.0.1:$judge_port TYPESAFE_API_KEY=unused-by-this-server
export OPENAI_BASE_URL=http://127.0.0.1:$llm_port/v1 OPENAI_API_KEY=unused-by-this-server

# A run with any error stops the script here, and the old cassette stays.
for split in tuning holdout; do
    "$bin/jevsim" run --mode record --config cassettes/example.toml \
        --dataset "fixtures/example/dataset.$split.jsonl" \
        --labels "fixtures/example/labels.$split.jsonl" \
        --cassette "$scratch/example.jsonl" --out "$scratch/$split.json"
done
mv "$scratch/example.jsonl" cassettes/example.jsonl
