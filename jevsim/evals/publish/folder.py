"""The folder that `jevsim publish` writes: its files' names, and their checksums."""

import re
from hashlib import file_digest
from pathlib import Path

from jevsim.core.errors import InputError
from jevsim.core.files import decode_text, read_document

MANIFEST = "manifest.json"
CHECKSUMS = "SHA256SUMS"
README = "README.md"
REPORT = "report.html"
RUN = "run.json"
LABELS = "labels.jsonl"
BENCHMARK = "benchmark.json"
# These four are there only if the run can be replayed.
CONFIG = "config.json"
CASES = "cases.jsonl"
RUBRICS = "rubrics.json"
CASSETTE = "cassette.jsonl"

# The files that every published folder has checksums of.
ALWAYS = (MANIFEST, README, REPORT, RUN, LABELS, BENCHMARK)

# As sha256sum writes it. A plain name can't lead out of the folder.
_LINE = re.compile(r"([0-9a-f]{64}) [ *](\.?\w[\w.-]{0,99})")


def digest_of(path: Path) -> str:
    with path.open("rb") as stream:
        return file_digest(stream, "sha256").hexdigest()


def write_checksums(folder: Path) -> None:
    lines = [f"{digest_of(path)}  {path.name}\n" for path in sorted(folder.iterdir())]
    (folder / CHECKSUMS).write_bytes("".join(lines).encode())


def read_checksums(path: Path) -> dict[str, str]:
    """Read each file's SHA-256, by the file's name."""
    digests = {}
    for number, line in enumerate(decode_text(read_document(path), path).splitlines(), 1):
        if not line.strip():
            continue
        if not (found := _LINE.fullmatch(line)):
            raise InputError(
                "this is not a checksum of a file in this folder. Get the folder again.",
                path,
                number,
            )
        digests[found[2]] = found[1]
    return digests
