"""A small queue and its run, and the page's requests without a browser."""

from uuid import uuid4

import anyio
import httpx2

from jevsim.core.files import write_json
from jevsim.evals.cases.cases import Case
from jevsim.evals.labelling.app import LabellingApp
from jevsim.evals.labelling.profile import Profile
from jevsim.evals.labelling.queues import editing_queue, new_row, read_queue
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


def column(path, name):
    return [row.get(name, "") for row in read_queue(path).rows]


def type_in(path, index, **cells):
    with editing_queue(path) as queue:
        queue.update(index, cells)


class Tab:
    """A page on a server of its own, as after a restart or in a second process."""

    def __init__(self, path, reviewer="ana", **always):
        profile = Profile(path, path.parent / "settings")
        self.app = LabellingApp(QueueReview(QueueStore(path)), profile, None, "jevsim benchmark")
        self.always = {"tab": uuid4().hex, "reviewer": reviewer} | always

    def request(self, method, route, base=None, **options):
        route = (self.app.page_path.rstrip("/") if base is None else base) + route

        async def send():
            transport = httpx2.ASGITransport(self.app)
            async with httpx2.AsyncClient(transport=transport, base_url="http://127.0.0.1:1") as c:
                return await c.request(method, route, **options)

        return anyio.run(send)

    def post(self, route, case=None, **fields):
        key = {"key": [case, "r"]} if case else {}
        return self.request("POST", route, json=self.always | key | fields).json()

    def label(self, case, label, **fields):
        return self.post("/save", case, label=label, **fields)

    def close(self):
        self.post("/hold")

    def waiting(self):
        check = self.post("/show")["check"]
        return check and check["key"][0]
