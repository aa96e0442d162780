"""Gemini's simulated files. An upload is announced in one request, and sent in further ones."""

from urllib.parse import parse_qs, urlsplit

from jevsim.core.wire.messages import Reply
from jevsim.record.providers.chat import dig
from jevsim.record.providers.files import FileFormat, files_of
from jevsim.record.providers.provider import Json, SimulatedCall

_FILES_URL = "https://generativelanguage.googleapis.com/v1beta/files"


def _described(file_id: str, announced: Json) -> Json:
    fields = {
        "displayName": announced.get("displayName") or announced.get("display_name"),
        "mimeType": announced.get("mimeType") or announced.get("mime_type"),
        "sizeBytes": str(announced.get("sizeBytes") or announced.get("size_bytes") or 0),
    }
    return {name: value for name, value in fields.items() if value} | {
        "name": f"files/{file_id}",
        "uri": f"{_FILES_URL}/{file_id}",
        "createTime": "1970-01-01T00:00:00Z",
        "state": "ACTIVE",
        "source": "UPLOADED",
    }


FILES = FileFormat("", _described, lambda files: {"files": files}, lambda _: {})


def upload(draft: SimulatedCall) -> Reply:
    """Simulate one step of a resumable upload."""
    sent = draft.request.target
    if sent is None or "x-goog-upload-command" not in sent.headers:
        raise draft.unanswerable()
    command = sent.headers["x-goog-upload-command"]
    if "start" in command:
        announced = dig(draft.body(), "file") or {}
        file_id = str(announced.get("name") or FILES.new_id(draft)).removeprefix("files/")
        files_of(draft)[file_id] = _described(file_id, announced)
        reply = _step(draft, {}, "active")
        reply.headers["x-goog-upload-url"] = f"{sent.url.partition('?')[0]}?file={file_id}"
        return reply
    file_id = "".join(parse_qs(urlsplit(sent.url).query).get("file", ()))
    if file_id not in files_of(draft):
        # It was announced to the real service, whose answer is in the cassette.
        raise draft.unanswerable()
    if "finalize" in command:
        return _step(draft, {"file": files_of(draft)[file_id]}, "final")
    return _step(draft, {}, "active")


def _step(draft: SimulatedCall, body: Json, status: str) -> Reply:
    reply = draft.json(body)
    reply.headers["x-goog-upload-status"] = status
    return reply
