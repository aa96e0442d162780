import json

import pytest


@pytest.mark.parametrize(
    ("wanted", "metadata", "applies"),
    [
        ("none", {}, False),
        ("none", {"risk": "None"}, True),
        (2, {"risk": "2.0"}, True),
        (2, {"risk": 20}, False),
    ],
)
def test_metadata_is_matched_as_people_mean_it(cli, tmp_path, wanted, metadata, applies):
    only = {"onlyWhenMetadata": {"risk": wanted}}
    rubric = {"id": "v", "kind": "grounded-values", "applicability": only}
    (tmp_path / "r.json").write_text(json.dumps([rubric]))
    (tmp_path / "d.jsonl").write_text(json.dumps({"id": "a", "output": "$5", "metadata": metadata}))
    cli("run", "--mode", "simulated", "--dataset", "d.jsonl", "--rubrics", "r.json", "-o", "o.json")
    (case,) = json.loads((tmp_path / "o.json").read_text())["cases"]
    assert (case["checks"][0]["status"] != "skipped") == applies


def test_an_unanswered_conversation_is_not_found_supported(cli, tmp_path):
    case = {"id": "a", "turns": [{"role": "user", "content": "Hello?"}], "context": ["c"]}
    (tmp_path / "r.json").write_text('[{"id": "s", "kind": "claim-support"}]')
    (tmp_path / "d.jsonl").write_text(json.dumps(case))
    cli("run", "--mode", "simulated", "--dataset", "d.jsonl", "--rubrics", "r.json", "-o", "o.json")
    (result,) = json.loads((tmp_path / "o.json").read_text())["cases"]
    assert result["checks"][0]["status"] == "skipped"
