"""The files that deepeval, ragas and Label Studio save, known by the names of their columns."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, field
from typing import Any

from jevsim.core.spelling import fold
from jevsim.core.wire.chat import as_text, decoded
from jevsim.evals.cases.columns import find_columns

Cells = dict[str, Any]

# The folded names of the fields of which a case needs one.
JUDGED_FIELDS = {"output", "actualoutput", "turns", "state"}


@dataclass(frozen=True, kw_only=True)
class Layout:
    """How a tool lays out a case. `PLAIN` is our own layout."""

    # The tool's columns for each field of a case, the likeliest first.
    columns: Mapping[str, Sequence[str]] = field(default_factory=dict)
    # Undoes the tool's own ways of packing values into a cell.
    unpack: Callable[[Cells], Cells] = dict

    def name_in(self, cells: Cells) -> str:
        """Return what the tool calls a case, which only deepeval does."""
        if self is not DEEPEVAL:
            return ""
        return next((as_text(v).strip() for k, v in cells.items() if fold(k) == "name"), "")

    def checks_retrieved(self, *, has_id: bool) -> bool:
        """Tell whether what was retrieved is the `context` of a case that has no other.

        deepeval's file with ids added is a dataset of ours, whose fields are taken as they stand.
        """
        return self is RAGAS or (self is DEEPEVAL and not has_id)

    def has_responses(self, names: Set[str]) -> bool:
        """Tell whether an empty cell in a sheet with these columns is an empty response.

        deepeval writes one for a golden that has not been answered yet.
        """
        if self is RAGAS:
            return "output" in find_columns(names, self.columns)
        return self is not DEEPEVAL

    def as_fields(self, cells: Cells) -> Cells:
        """Unpack a row's cells, and put those that a case has under its own names for them."""
        cells = self.unpack(cells)
        titles = {fold(title): title for title in cells}
        found = find_columns(titles, self.columns)
        ours = {titles[column]: name for name, column in found.items()}
        return {ours.get(title, title): cell for title, cell in cells.items()}


def layout_of(names: Set[str]) -> Layout:
    """Return the layout of a table or a record, from the folded names of its columns."""
    if names >= {"annotationid", "annotator"}:
        return LABEL_STUDIO
    if names >= _DEEPEVAL_SINGLE_TURN or names >= _DEEPEVAL_MULTI_TURN:
        return DEEPEVAL
    if names & {"input", *JUDGED_FIELDS}:
        return PLAIN
    if names & {"userinput", "question"} and names & {"retrievedcontexts", "contexts"}:
        return RAGAS
    if "userinput" in names and names & {"response", "reference", "referencecontexts"}:
        return RAGAS
    return PLAIN


_DEEPEVAL_SINGLE_TURN = {"input", "actualoutput", "retrievalcontext", "sourcefile"}
_DEEPEVAL_MULTI_TURN = {"scenario", "turns", "expectedoutcome", "userdescription", "comments"}
_OF_METADATA = ("additionalmetadata", "customcolumnkeyvalues", "metadata")
# deepeval joins sources with a bare "|" and escapes nothing. A row of a Markdown table, and a bar
# between spaces, are taken to be part of a source.
_BAR = re.compile(r"^\|[^\n]*\|[ \t\r]*$| \| |(?P<joint>\|)", re.MULTILINE)
_NAMED_SOURCE = re.compile(r"\Adeepeval_source=(.*?),deepeval_context=", re.DOTALL)


def _unpack_deepeval(cells: Cells) -> Cells:
    """Part a golden's sources, and gather its metadata and custom columns under `metadata`."""
    unpacked: Cells = {}
    metadata: Cells = {}
    for title, cell in cells.items():
        name = fold(title)
        if name in ("context", "retrievalcontext"):
            cell = _sources(cell)
        elif name == "turns" and isinstance(turns := decoded(cell), list):
            cell = [_unpack_deepeval(turn) if isinstance(turn, dict) else turn for turn in turns]
        elif name in _OF_METADATA and cell:
            given = decoded(cell)
            metadata |= given if isinstance(given, dict) else {title: cell}
            continue
        if cell is not None and name not in _OF_METADATA:
            unpacked[title] = cell
    return unpacked | {"metadata": metadata} if metadata else unpacked


def _sources(cell: Any) -> Any:
    if isinstance(cell, str) and isinstance(listed := decoded(cell), list):
        cell = listed if all(isinstance(item, str | dict) for item in listed) else cell
    if isinstance(cell, str):
        joints = [bar.start() for bar in _BAR.finditer(cell) if bar["joint"]]
        spans = zip([-1, *joints], [*joints, len(cell)], strict=True)
        cell = [cell[start + 1 : end] for start, end in spans if end > start + 1]
    if not isinstance(cell, list):
        return cell
    # This is how deepeval's metrics show a source that has a name.
    return [_NAMED_SOURCE.sub(r"\1: ", item) if isinstance(item, str) else item for item in cell]


# What Label Studio says of an annotation, and not of its task.
ABOUT_ANNOTATION = {"annotationid", "annotator", "createdat", "updatedat", "leadtime", "history"}
_ONE_VALUE = ("rating", "number", "choices", "text")


def _unpack_label_studio(cells: Cells) -> Cells:
    """Take ratings and numbers out of the `[{"rating": 4}]` that they are exported as."""
    unpacked = dict(cells)
    for title, cell in cells.items():
        match decoded(cell):
            case [{"rating": value}] | [{"number": value}] if len(decoded(cell)[0]) == 1:
                unpacked[title] = value
    return unpacked


def flat_records(record: Cells) -> Iterator[Cells]:
    """Yield a JSON record, or for a task of Label Studio's a row for each of its annotations.

    These are the rows of its other exports, except that a task that all have skipped is kept.
    """
    annotations = record.get("annotations")
    if not (isinstance(annotations, list) and isinstance(record.get("data"), dict)):
        yield record
        return
    # As in the CSV, an id that the task was uploaded with wins over its number.
    task = {"id": record.get("id")} | record["data"]
    made = [item for item in _objects(annotations) if not item.get("was_cancelled")]
    for annotation in made or [{}]:
        who = annotation.get("completed_by")
        if isinstance(who, dict):
            who = who.get("email") or who.get("id")
        yield task | _results(annotation, task) | {"annotator": who, "annotation_id": None}


def _results(annotation: Cells, task: Cells) -> Cells:
    """Return what an annotation says, by the names of the controls that it was entered with."""
    found: dict[str, list[Any]] = {}
    for result in _objects(annotation.get("result")):
        value = result.get("value")
        if isinstance(value, dict) and len(value) == 1:
            value = next((value[key] for key in _ONE_VALUE if key in value), value)
        values = found.setdefault(as_text(result.get("from_name")), [])
        values += value if isinstance(value, list) else [value]
    cells = {name: values[0] if len(values) == 1 else values for name, values in found.items()}
    # As in Label Studio's CSV, where a control has the name of a field of the task.
    return cells | {f"_data_{name}": task[name] for name in cells if name in task}


def _objects(items: Any) -> list[Cells]:
    return [item for item in items if isinstance(item, dict)] if isinstance(items, list) else []


_SAME_AS_DEEPEVAL = (
    "input",
    "expected_output",
    "context",
    "retrieval_context",
    "tools_called",
    "expected_tools",
    "turns",
    "scenario",
    "expected_outcome",
    "user_description",
)

PLAIN = Layout()
DEEPEVAL = Layout(
    columns={"output": ["actual_output"]} | {name: [name] for name in _SAME_AS_DEEPEVAL},
    unpack=_unpack_deepeval,
)
# The second names are those of ragas before 0.2.
RAGAS = Layout(
    columns={
        "input": ["user_input", "question"],
        "output": ["response", "answer"],
        "retrieval_context": ["retrieved_contexts", "contexts"],
        "expected_output": ["reference", "ground_truth"],
    },
)
LABEL_STUDIO = Layout(unpack=_unpack_label_studio)
