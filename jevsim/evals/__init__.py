"""The evaluation pipeline: cases, rubrics and judges, runs, and what is measured of them."""
