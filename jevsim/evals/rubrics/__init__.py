"""Rubrics: their file format, and the kinds that turn a rubric and a case into a check.

Each kind (see `kind.Kind`) first plans the questions to ask about a case, and later decides the
check from the judge's answers. `catalogue` lists the kinds by name.
"""
