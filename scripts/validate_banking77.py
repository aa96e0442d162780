"""Set the simulator's figures on Banking77's labels beside Jev's published ones.

Run it from the project's root as `python -m scripts.validate_banking77`.
"""

import numpy as np

from jevsim.evals.experiments.fitting import fit_figures
from jevsim.evals.experiments.tabulating import Sample, tabulate
from jevsim.simulator.draws import Floats, Integers
from jevsim.simulator.profiles import Profile, load_profile
from jevsim.simulator.trials import answer_model, simulate_answers
from scripts.build_profiles import banking77_sample

NAMES = ("Accuracy", "ECE", "Coverage at 0.9", "Pick changes over five requests")
# As jev-bench reports it for 300 of the items, whose answers are not bundled.
PUBLISHED_FLIPS = 0.03
REQUESTS = 5
SEEDS = 100
BUNDLED = load_profile("jev-banking77")


def simulated(profile: Profile, truths: Integers, seed: int) -> Floats:
    """Return the figures of one simulated run on these labels."""
    model = answer_model(profile, BUNDLED.tables[0], truths)
    answers = np.vstack([simulate_answers(model, truths, [seed], n) for n in range(REQUESTS)])
    picks = answers.argmax(axis=-1)
    return np.append(fit_figures(answers[:1], truths)[0], (picks != picks[0]).any(axis=0).mean())


def held_out(sample: Sample, seed: int) -> Floats:
    """Fit a profile to a random half of the items, and simulate the other half's labels."""
    fitted, held = np.split(np.random.RandomState(seed).permutation(len(sample.truths)), 2)
    half = sample._replace(truths=sample.truths[fitted], answers=sample.answers[fitted])
    return simulated(Profile(tables=[tabulate(half)]), sample.truths[held], seed)


def main() -> None:
    sample = banking77_sample()
    real = [*fit_figures(sample.answers[None], sample.truths)[0], PUBLISHED_FLIPS]
    print(f"| | {' | '.join(NAMES)} |\n{'|---' * (len(NAMES) + 1)}|")
    print(f"| Jev | {' | '.join(f'{value:.3f}' for value in real)} |")
    runs = {
        f"`{profile.name}`": [simulated(profile, sample.truths, seed) for seed in range(SEEDS)]
        for profile in (BUNDLED, load_profile("default"))
    }
    runs["Fitted to the other half"] = [held_out(sample, seed) for seed in range(SEEDS)]
    for name, figures in runs.items():
        low, high = np.quantile(figures, (0.025, 0.975), axis=0)
        cells = map("{:.3f} ({:.3f}-{:.3f})".format, np.mean(figures, axis=0), low, high)
        print(f"| {name} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
