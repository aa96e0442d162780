import json

import pytest
import yaml

from jevsim.core.bundled import FIXTURES
from jevsim.core.errors import InputError
from jevsim.evals.rubrics.format import read_rubrics

TYPED = """\
# What we check.
rubrics:
  - &first
    id: 007
    kind: question
    question:
      type: choice
      criteria: {yes: It does., no: It doesn't., true: 1:30, 2: 2026-01-05}
    params: {passWhen: [no]}
    thresholds: {pass: .9}
    required: False
  - <<: *first
    id: off
"""


def read(tmp_path, text):
    (tmp_path / "rubrics.yml").write_text(text, encoding="utf-8")
    return read_rubrics(tmp_path / "rubrics.yml")


@pytest.mark.parametrize("dump", [yaml.safe_dump, yaml.safe_dump_all])
def test_yaml_gives_the_rubrics_that_json_does(tmp_path, dump):
    path = FIXTURES / "example" / "rubrics.json"
    rubrics = read(tmp_path, dump(json.loads(path.read_bytes()), sort_keys=False))
    assert [rubric for _, rubric in rubrics] == [rubric for _, rubric in read_rubrics(path)]


def test_words_and_times_stay_as_they_were_typed(tmp_path):
    (first_line, first), (second_line, second) = read(tmp_path, TYPED)
    assert (first_line, first.id, second_line, second.id) == (3, "007", 12, "off")
    criteria = {"yes": "It does.", "no": "It doesn't.", "true": "1:30", "2": "2026-01-05"}
    assert first.question["criteria"] == criteria
    assert (first.params, first.required) == ({"passWhen": ["no"]}, False)
    assert first.thresholds.pass_ == 0.9
    assert first.fingerprint() == second.fingerprint()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("- id: a\n  kind: custom\n  criterion: Note: no\n", "line 3: not valid YAML"),
        ("- id: a\n  criterion: 'open\n\n- id: b\n", "line 2: not valid YAML"),
        ("- id: a\n  kind: custom\n  severty: minor\n", "line 3: unknown key 'severty'"),
        ("- id: a\n  kind: custom\n  id: b\n", "line 3: 'id' is given twice"),
        ("- id: !!python/name:os.name ''\n", "line 1: the tag"),
        ("- &a {id: a, params: *a}\n", "line 1: the data nests deeper"),
        ("Be polite.\n", "line 1: each of the rubrics needs its fields"),
        ("# None yet.\n", "it holds no rubrics"),
    ],
)
def test_a_bad_file_gets_its_line(tmp_path, text, message):
    with pytest.raises(InputError, match=rf"rubrics\.yml.*{message}"):
        read(tmp_path, text)
