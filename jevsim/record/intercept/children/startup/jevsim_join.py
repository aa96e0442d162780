"""A script that joins the parent's block, before the child's own code runs.

It is run by its path, with the encoded `config` among its globals. The two ends exchange objects,
so it loads the parent's jevsim, whichever the child would find.
"""

import sys
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path

_before = set(sys.modules)
try:
    if "jevsim" not in _before:
        _spec = spec_from_file_location("jevsim", Path(__file__).parents[4] / "__init__.py")
        assert _spec and _spec.loader
        sys.modules["jevsim"] = module_from_spec(_spec)
        _spec.loader.exec_module(sys.modules["jevsim"])
    from jevsim.record.intercept.children.joining import join
except ImportError:
    # Another installation of Python, which lacks jevsim's dependencies.
    for _name in sys.modules.keys() - _before:
        if _name.partition(".")[0] == "jevsim":
            del sys.modules[_name]
    if globals().get("is_worker"):
        raise
else:
    join(globals()["config"])
