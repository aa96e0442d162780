from jevsim.core.files import write_lines
from jevsim.evals.importers.public.ragtruth import convert_ragtruth


def test_splits_in_another_spelling_are_still_kept(tmp_path):
    splits = {"1": "Train", "2": " TEST "}
    sources = [{"source_id": n, "task_type": "Summary", "source_info": "Text."} for n in splits]
    responses = [
        {"id": n, "source_id": n, "response": "Text.", "labels": [], "split": split}
        for n, split in splits.items()
    ]
    write_lines(tmp_path / "source_info.jsonl", sources)
    write_lines(tmp_path / "response.jsonl", responses)
    assert convert_ragtruth(tmp_path).held_out == {"2"}
