import pytest

from jevsim.core.bundled import FIXTURES
from tests.evals.importers.helpers import read_json, read_jsonl

EXAMPLE = FIXTURES / "example"


@pytest.mark.parametrize("split", ["tuning", "holdout"])
def test_the_example_labels_exactly_the_checks_that_apply(cli, split):
    dataset, labels = (EXAMPLE / f"{name}.{split}.jsonl" for name in ("dataset", "labels"))
    rubrics = read_json(EXAMPLE / "rubrics.json")
    arguments = "--dataset", dataset, "--rubrics", EXAMPLE / "rubrics.json", "--truth", labels
    assert cli("run", "--mode", "simulated", *arguments, "-o", "run.json").code == 0

    topics = {r["id"]: r["applicability"]["onlyWhenMetadata"]["topic"] for r in rubrics}
    found = {}
    for case in read_json("run.json")["cases"]:
        assert case["metadata"]["split"] == split
        for check in case["checks"]:
            if case["metadata"]["topic"] not in topics[check["rubricId"]]:
                continue
            # Values are checked by rule, so their labels test the rule too.
            found[case["caseId"], check["rubricId"]] = check.get("truth", check["status"])
            for part in check["parts"] if check["rubricId"] == "sentence-support" else ():
                found[case["caseId"], f"sentence-support#{part['id']}"] = part["truth"]
    records = read_jsonl(labels)
    assert found == {(label["caseId"], label["rubricId"]): label["expected"] for label in records}
    assert {label["source"] for label in records} == {"synthetic"}
