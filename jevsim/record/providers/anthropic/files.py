"""Anthropic's simulated files."""

import mimetypes
from pathlib import PurePath

from jevsim.record.providers.files import FileFormat
from jevsim.record.providers.provider import EPOCH, Json


def _described(file_id: str, form: Json) -> Json:
    name = form["file"]["filename"]
    return {
        "id": file_id,
        "type": "file",
        "filename": name,
        "mime_type": mimetypes.types_map.get(PurePath(name).suffix, "application/octet-stream"),
        "size_bytes": form["file"]["size"],
        "created_at": EPOCH,
        "downloadable": False,
    }


FILES = FileFormat(
    "file_",
    _described,
    lambda files: {"data": files, "has_more": False, "first_id": None, "last_id": None},
    lambda file_id: {"id": file_id, "type": "file_deleted"},
)
