"""A reader who meets a class's name should have one place to look."""

import re
from collections import defaultdict
from pathlib import Path

import jevsim


def test_no_class_name_is_used_twice():
    root, homes = Path(jevsim.__file__).parent, defaultdict(list)
    for path in root.rglob("*.py"):
        for name in re.findall(r"^ *class (\w+)[(:]", path.read_text(encoding="utf-8"), re.M):
            homes[name].append(path.relative_to(root).as_posix())
    assert homes["Run"] == ["api/runs.py"]
    assert {name: paths for name, paths in homes.items() if len(paths) > 1} == {}
