"""Compare two versions with jevsim and with cje-eval, on the same answers and the same judge.

    python -m scripts.version_peer RAGTRUTH --peer-python VENV/bin/python

RAGTRUTH is the folder with RAGTruth's response.jsonl, and VENV has cje-eval 0.9.3. Each trial draws
as many inputs as there are, with replacement, so that the difference over all of them is the truth.
The labels are those of RAGTruth's annotators, and the judge is simulated. Each tool gets the same
number of labels: jevsim those that it chooses, and cje-eval a random sample, as it asks for. It
exits 1 if jevsim misses a target.
"""

import argparse
import json
import subprocess
from pathlib import Path

import numpy as np

from jevsim.evals.stats.difference import Difference
from jevsim.evals.stats.intervals import Flags, Floats
from scripts.version_coverage import LEAST_COVERAGE, coverage, estimate, judge

AUROC = 0.92
LABELS = 120
# By the share of outputs that are unchanged, the most that our width may be of the peer's.
TARGETS = {0.0: 1.0, 0.7: 0.75}

# The peer has an environment of its own. It reads the trials, and prints each one's interval.
_PEER = """
import json, logging, sys, warnings
logging.disable(logging.CRITICAL)
warnings.simplefilter("ignore")
import cje
assert cje.__version__ == "0.9.3", cje.__version__
ends = []
for draws in json.load(sys.stdin):
    found = cje.analyze_dataset(fresh_draws_data=draws).compare_policies("b", "a")
    ends.append([found["difference"], found["ci_lower"], found["ci_upper"]])
print(json.dumps(ends))
"""


def read_failures(folder: Path, models: list[str]) -> Flags:
    """Return whether each model's answer to each shared source has a hallucination."""
    failed: dict[str, dict[str, bool]] = {model: {} for model in models}
    for line in (folder / "response.jsonl").read_text(encoding="utf-8").splitlines():
        row = json.loads(line)
        if row["model"] in failed and row["split"] == "test":
            failed[row["model"]][row["source_id"]] = bool(row["labels"])
    sources = sorted(set.intersection(*map(set, failed.values())))
    return np.array([[failed[model][source] for source in sources] for model in models])


def peer_estimate(
    python: Path, rng: np.random.Generator, predicted: Floats, failed: Flags
) -> Difference:
    """Have cje-eval estimate each trial, from both outputs of a random sample of the inputs."""
    trials = []
    for scores, labels in zip(predicted.tolist(), failed.tolist(), strict=True):
        chosen = set(rng.choice(len(scores[0]), LABELS // 2, replace=False).tolist())
        draws = {}
        for version, name in enumerate("ab"):
            draws[name] = [
                {
                    "prompt_id": str(place),
                    "judge_score": score,
                    "oracle_label": float(labels[version][place]) if place in chosen else None,
                }
                for place, score in enumerate(scores[version])
            ]
        trials.append(draws)
    printed = subprocess.run(
        [python, "-c", _PEER],
        input=json.dumps(trials),
        text=True,
        stdout=subprocess.PIPE,
        check=True,
    ).stdout
    value, low, high = np.array(json.loads(printed.splitlines()[-1])).T
    return Difference(value, low, high, np.zeros_like(value))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ragtruth", type=Path)
    parser.add_argument("--peer-python", type=Path, required=True)
    parser.add_argument("--models", nargs=2, default=["llama-2-70b-chat", "llama-2-13b-chat"])
    parser.add_argument("--trials", type=int, default=2000)
    parser.add_argument("--peer-trials", type=int, default=200)
    arguments = parser.parse_args()
    labels = read_failures(arguments.ragtruth, arguments.models)
    inputs = labels.shape[1]
    print(f"{inputs} inputs; A fails {labels[0].mean():.1%} and B {labels[1].mean():.1%}")
    met = True
    for unchanged, target in TARGETS.items():
        rng = np.random.default_rng(0)
        truth = (labels[1].mean() - labels[0].mean()) * (1 - unchanged)
        failed = labels[:, rng.integers(inputs, size=(arguments.trials, inputs))].swapaxes(0, 1)
        predicted = 1 / (1 + np.exp(-judge(rng, failed, labels.mean(), AUROC)))
        changed = rng.random((arguments.trials, inputs)) >= unchanged
        for outputs in (failed, predicted):
            outputs[:, 1] = np.where(changed, outputs[:, 1], outputs[:, 0])
        some = slice(arguments.peer_trials)
        found = {
            "jevsim": estimate(rng, predicted, failed, changed, LABELS),
            "cje-eval": peer_estimate(arguments.peer_python, rng, predicted[some], failed[some]),
        }
        widths = {name: float((each.high - each.low).mean()) for name, each in found.items()}
        print(f"\n{unchanged:.0%} of the outputs unchanged, and a true difference of {truth:+.3f}")
        for name, each in found.items():
            covered = f"{coverage(each, truth):.1%} of {len(each.value):,} trials"
            print(f"  {name:9} width {widths[name]:.3f}, coverage {covered}")
        ratio = widths["jevsim"] / widths["cje-eval"]
        print(f"  ratio of the widths {ratio:.2f}, for a target of at most {target}")
        met &= ratio <= target and coverage(found["jevsim"], truth) >= LEAST_COVERAGE
    raise SystemExit(not met)


if __name__ == "__main__":
    main()
