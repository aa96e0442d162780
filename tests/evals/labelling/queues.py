"""A small queue and its run, and the page's requests without a browser."""

from jevsim.core.files import write_json
from jevsim.evals.cases.cases import Case
from jevsim.evals.labelling.app import LabellingApp
from jevsim.evals.labelling.queues import editing_queue, new_row
from jevsim.evals.labelling.review import QueueReview
from jevsim.evals.labelling.store import QueueStore
from jevsim.evals.rubrics.format import Rubric

REASON = "Only the judge says this."
RUBRIC = Rubric(id="r", kind="custom", description="The reply is true.")


def make_queue(folder, name="queue.csv", count=4, text="Reply"):
    """The judge fails the cases 001, 003 and so on, and passes the even ones."""
    cases = [Case(id=f"{n:03}", input=text, output=f"{text} {n}") for n in range(count)]
    results = [
        {
            "caseId": case.id,
            "fingerprint": case.fingerprint(),
            "checks": [
                {
                    "rubricId": "r",
                    "status": "fail" if n % 2 else "pass",
                    "reason": REASON,
                    "scores": {"acceptable": 0.9 - n % 2 * 0.8, "unacceptable": 0.1 + n % 2 * 0.8},
                }
            ],
        }
        for n, case in enumerate(cases)
    ]
    write_json(folder / "run.json", {"mode": "replay", "simulated": False, "cases": results})
    with editing_queue(folder / name) as queue:
        for case in cases:
            queue.add(new_row(case.id, "r", 1, case=case, rubric=RUBRIC), run=folder / "run.json")
    return folder / name


def app_for(path, reviewer="ana"):
    return LabellingApp(QueueReview(QueueStore(path)), reviewer, "jevsim benchmark")
