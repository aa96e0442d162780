"""OpenAI's simulated files."""

from jevsim.record.providers.files import FileFormat
from jevsim.record.providers.provider import Json


def _described(file_id: str, form: Json) -> Json:
    return {
        "id": file_id,
        "object": "file",
        "bytes": form["file"]["size"],
        "created_at": 0,
        "filename": form["file"]["filename"],
        "purpose": form.get("purpose", "user_data"),
        "status": "processed",
    }


FILES = FileFormat(
    "file-",
    _described,
    lambda files: {"object": "list", "data": files, "has_more": False},
    lambda file_id: {"id": file_id, "object": "file", "deleted": True},
)
