import pytest

from jevsim.core.errors import InputError
from jevsim.evals.cases.labels import read_labels

CLEAN = """{"caseId":"7","rubricId":"r","expected":"pass"}
{"caseId":"8","rubricId":"r","expected":"fail"}
"""


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN + CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n\r\n"),
        CLEAN.replace('"7"', "7").replace("caseId", "case_id").replace("pass", "PASS"),
        CLEAN.replace('"7"', '" 7 "'),
        "Our labels;;\n\nCase ID;Rubric;Label\n7;r;PASS\n;;\n8;r;Fail \n9;r;\n",
    ],
)
def test_labels_as_people_save_them(tmp_path, text):
    (path := tmp_path / "labels").write_bytes(text.encode())
    found = {key: label.expected for key, label in read_labels(path).items()}
    assert found == {("7", "r"): "pass", ("8", "r"): "fail"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN + '{"caseId":"9","rubricId":"r"}', "line 3: the label needs"),
        (CLEAN.replace("fail", "fial"), "line 2.*Did you mean 'fail'"),
        (CLEAN + CLEAN.replace("fail", "pass"), "line 4.*on line 2"),
        ("", "no labels"),
    ],
)
def test_bad_labels_name_their_line(tmp_path, text, message):
    (path := tmp_path / "labels").write_text(text)
    with pytest.raises(InputError, match=message):
        read_labels(path)
