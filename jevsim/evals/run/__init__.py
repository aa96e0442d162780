"""A dataset and rubrics in, a run out."""
