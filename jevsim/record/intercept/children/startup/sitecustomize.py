"""Python runs this as it starts, in a process that was started inside a jevsim block.

It may be any Python, so the syntax is old. One that can't import jevsim is served like a program
in another language.
"""

import os
import sys

_folder = os.path.dirname(__file__)  # noqa: PTH120
sys.path[:] = [path for path in sys.path if path != _folder]

# This module has hidden the installation's own.
_ours = sys.modules.pop(__name__)
try:
    __import__(__name__)
except ImportError:
    sys.modules[__name__] = _ours

if sys.hexversion >= 0x030B0000 and "JEVSIM_PARENT_SECRET" in os.environ:
    import runpy

    runpy.run_path(
        os.path.join(_folder, "jevsim_join.py"),  # noqa: PTH118
        {"config": os.environ["JEVSIM_PARENT_SECRET"]},
    )
