"""What the APIs' simulated file stores have in common. A file's content is never kept."""

from collections.abc import Callable
from dataclasses import dataclass

from jevsim.core.text import clip
from jevsim.core.wire.messages import Reply
from jevsim.record.providers.provider import Json, SimulatedCall


@dataclass(frozen=True)
class FileFormat:
    """Simulates how one API takes, lists, describes and deletes files."""

    # The start of a file's id.
    prefix: str
    # Writes a file's description, from its id and the form that was uploaded.
    described: Callable[[str, Json], Json]
    # Writes the list, from the descriptions.
    listed: Callable[[list[Json]], Json]
    # Writes the reply to a deletion, from the id.
    deleted: Callable[[str], Json]

    def __call__(self, draft: SimulatedCall) -> Reply:
        return draft.attempt(lambda _: self._answer(draft))

    def new_id(self, draft: SimulatedCall) -> str:
        """Make the id of an upload. Equal uploads are different files, as they are in the API."""
        stem = f"{self.prefix}{draft.simulation.stem(draft.request)[:24]}"
        return f"{stem}{draft.simulation.occurrence_of(stem)}"

    def _answer(self, draft: SimulatedCall) -> Reply:
        files = files_of(draft)
        file_id = draft.request.endpoint.rpartition("/files")[2].removeprefix("/")
        if "/" in file_id:
            raise draft.unanswerable()
        match draft.request.method, bool(file_id):
            case "POST", False:
                return self._upload(draft)
            case "GET", False:
                return draft.json(self.listed(list(files.values())))
            case "GET", True if file := files.get(file_id):
                return draft.json(file)
            case "DELETE", True if files.pop(file_id, None):
                return draft.json(self.deleted(file_id))
            case "GET" | "DELETE", True:
                message = f"No file {clip(file_id)} has been uploaded to the simulator."
                return draft.error(404, "not_found_error", message)
        raise draft.unanswerable()

    def _upload(self, draft: SimulatedCall) -> Reply:
        match draft.body():
            case {"file": {"filename": _, "size": _}} as form:
                file_id = self.new_id(draft)
                files_of(draft)[file_id] = file = self.described(file_id, form)
                return draft.json(file)
        return draft.error(400, "invalid_request_error", "Send a form with a `file`.")


def files_of(draft: SimulatedCall) -> dict[str, Json]:
    """Return the descriptions of the files that the request's API holds, by their ids."""
    return draft.simulation.files.setdefault(draft.provider.api, {})
