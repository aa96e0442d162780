"""deepeval's own metric, unmodified."""

import pytest

import jevsim


@pytest.fixture
def measure(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    from deepeval.metrics import ConversationalJevEval
    from deepeval.metrics.jev_eval import Choice, Noul, Score
    from deepeval.test_case import ConversationalTestCase, MultiTurnParams, Turn

    def measure(reply="It ships on Monday.", async_mode=True):
        metric = ConversationalJevEval(
            name="Support",
            evaluation_params=[MultiTurnParams.CONTENT],
            questions=[
                Noul("The assistant answers the question."),
                Score("How clear is the assistant?", levels=["Muddled", "Fair", "Clear"]),
                Choice("What is the tone?", options={"warm": 1, "cold": 0}),
            ],
            async_mode=async_mode,
        )
        turns = [Turn(role="user", content="When?"), Turn(role="assistant", content=reply)]
        return metric.measure(ConversationalTestCase(turns=turns), _show_indicator=False)

    return measure


@pytest.mark.parametrize("async_mode", [True, False])
def test_it_records_and_then_replays_with_no_key(jev, tape, monkeypatch, measure, async_mode):
    with jevsim.use("record", cassette=tape):
        live = measure(async_mode=async_mode)
    monkeypatch.delenv("TYPESAFE_API_KEY")
    monkeypatch.setenv("TYPESAFE_BASE_URL", "https://jev.invalid")
    with jevsim.use("replay", cassette=tape):
        assert measure(async_mode=async_mode) == live
    with pytest.raises(jevsim.MissError, match="Friday"), jevsim.use("replay", cassette=tape) as c:
        measure("It ships on Friday.", async_mode)
    assert len(c.requests) == len(jev.requests) == 1


def test_it_is_simulated_and_steered(monkeypatch, measure):
    monkeypatch.setenv("TYPESAFE_BASE_URL", "https://jev.invalid")
    with jevsim.use("simulated", seed=3) as controls:
        assert measure() == measure()
        controls.pin("answers the question", answer=0.7)
        controls.pin("q_1", answer="Fair")
        controls.pin("q_2", answer={"warm": 0.9, "cold": 0.1})
        assert measure() == pytest.approx((0.7 + 0.5 + 0.9) / 3)
