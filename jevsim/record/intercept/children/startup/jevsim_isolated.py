"""A script that joins the parent's block, and then runs what `python -I` was asked to.

That is in `sys.argv`: a script, `-c CODE` or `-m MODULE`, and then its arguments.
"""

import os
import runpy
import sys
from pathlib import Path

if config := os.environ.get("JEVSIM_PARENT_SECRET"):
    runpy.run_path(str(Path(__file__).with_name("jevsim_join.py")), {"config": config})

main = vars(sys.modules["__main__"])
del sys.argv[0]
if sys.argv[0] == "-m":
    runpy._run_module_as_main(sys.argv.pop(1))  # type: ignore[attr-defined]
elif sys.argv[0] == "-c":
    exec(compile(sys.argv.pop(1), "<string>", "exec"), main)
else:
    script = Path(sys.argv[0]).absolute()
    main["__file__"] = str(script)
    exec(compile(script.read_bytes(), script, "exec"), main)
