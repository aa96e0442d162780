"""Small questions, and ways to put them to the simulator many times."""

import msgspec
import numpy as np

from jevsim.core.wire.messages import HttpRequest
from jevsim.core.wire.queries import GivenLabels, Meaning, Query, Sides
from jevsim.core.wire.questions import Question, Questionnaire
from jevsim.record.backends.offline import simulate
from jevsim.record.cassette.redaction import Redactor
from jevsim.record.intercept.controls import Controls
from jevsim.record.intercept.request_log import RequestLog
from jevsim.simulator.simulation import Simulation

NOUL = Question("noul", "Is the reply polite?")
CHOICE = Question("choice", "Which team?", dict.fromkeys(["billing", "sales", "support", "legal"]))
SCORE = Question("score", "How helpful?", ["useless", "poor", "fair", "good", "ideal"])
QUESTIONS = {"noul": NOUL, "choice": CHOICE, "score": SCORE}
SIDES = {
    "noul": Sides(("true",), ("false",)),
    "choice": Sides(("billing", "sales"), ("support", "legal")),
    "score": Sides(("3", "4"), ("0", "1", "2")),
}
VERDICT = Question("choice", "Is it supported?", dict.fromkeys(["yes", "no", "unclear"]))
VERDICT_SIDES = Sides(("yes",), ("no",), ("unclear",))


def asks(count, question, sides=None, given=None, repeat=0):
    """One question, with the id and rubric "q", about `count` states."""
    questionnaire = Questionnaire({"q": question})
    meanings = (Meaning("q", ((("q", sides),),)),) if sides else ()
    labels = [{"q": one} for one in given] if given else [None] * count
    return [
        Query("jev", b"%d" % n, questionnaire, repeat, meanings, labels[n]) for n in range(count)
    ]


def sentence_asks(count, sentences, given=None):
    questions = {f"s{n}": Question("noul", f"Is sentence {n} true?") for n in range(sentences)}
    meanings = (Meaning("q", tuple(((key, SIDES["noul"]),) for key in questions)),)
    questionnaire = Questionnaire(questions)
    labels = {"q": given} if given else None
    return [Query("jev", b"%d" % n, questionnaire, 0, meanings, labels) for n in range(count)]


def labelled(count, one_fails_in):
    return [GivenLabels("pass" if n % one_fails_in else "fail") for n in range(count)]


def probabilities(results, key="q"):
    return np.array([list(result.answers[key].probabilities.values()) for result in results])


def true_indexes(results, question):
    index = {option: n for n, option in enumerate(question.options())}
    return np.array([index[result.options["q"]] for result in results])


def side_mass(answers, question, options):
    return answers[:, [option in options for option in question.options()]].sum(axis=1)


def ece(stated, happened):
    bins = np.minimum((stated * 10 + 1e-9).astype(int), 9)
    return np.abs(np.bincount(bins, stated - happened)).sum() / len(stated)


class SimulatedService(Controls):
    """A simulation with its controls, asked without HTTP."""

    def __init__(self, judge, faults=None):
        self.simulation = Simulation(judge, faults)
        super().__init__("simulated", RequestLog(None), self.simulation)

    def reply(self, request, headers=None):
        target = HttpRequest(request.method, request.path, "", headers or {}, request.body)
        sent = msgspec.structs.replace(request, target=target)
        return simulate(self.simulation, sent, Redactor(), None)
