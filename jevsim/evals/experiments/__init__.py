"""Experiments that run the simulator over many seeds, and fitting a profile to a real run.

The four experiments are `sample_size`, `transfer`, `power` and `flakiness`. They share `study` and
`batches`, return the results in `format`, and are shown by `report`. Profiles are fitted by
`fitting` and `tabulating`, and shown by `profile_report`.
"""
