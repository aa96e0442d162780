"""Writing converted files without harming what users already have."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path

import msgspec
from msgspec.structs import replace

from jevsim.core.errors import InputError
from jevsim.core.files import replacing
from jevsim.core.secrets import Scrubber
from jevsim.evals.cases.cases import Case
from jevsim.evals.importers.examples import Splits
from jevsim.evals.rubrics.format import Rubric

Files = dict[Path, list[object]]
"""Records by path. A `.json` file holds them as an array, any other one a line."""


def file_name(stem: str, split: str, suffix: str = ".jsonl") -> str:
    return f"{stem}.{split}{suffix}" if split else stem + suffix


def dataset_files(folder: Path, splits: Splits, rubrics: Mapping[str, list[Rubric]]) -> Files:
    """Lay out the cases and labels of each split, and the rubrics, as the files of a folder."""
    files: Files = defaultdict(list)
    scrubber = Scrubber()
    for split, examples in splits.items():
        files[folder / file_name("dataset", split)] = [example.case for example in examples]
        for example in examples:
            # A run will see the case as it is written, without any secret.
            written = msgspec.json.decode(scrubber.encode(example.case), type=Case)
            fingerprint = written.fingerprint()
            for name, labels in example.labels.items():
                marked = [replace(label, fingerprint=fingerprint) for label in labels]
                files[folder / file_name(name, split)].extend(marked)
    for name, listed in rubrics.items():
        files[folder / f"{name}.json"].extend(listed)
    return dict(files)


def write_files(files: Files, *, force: bool) -> None:
    """Write all of the files, or none if one is already there with other content."""
    contents = {path: _encode(path, records) for path, records in files.items()}
    for path, content in contents.items():
        if not force and path.is_file() and path.read_bytes() != content:
            raise InputError(
                "the file is already there, with other content. Write somewhere else, or "
                "replace it with --force.",
                path,
            )
    for path, content in contents.items():
        with replacing(path) as stream:
            stream.write(content)


def _encode(path: Path, records: Iterable[object]) -> bytes:
    scrubber = Scrubber()
    if path.suffix == ".json":
        return msgspec.json.format(scrubber.encode(records)) + b"\n"
    return b"".join(scrubber.encode(record) + b"\n" for record in records)
