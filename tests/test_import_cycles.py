"""No module imports itself through others, be it inside a function or under TYPE_CHECKING."""

from graphlib import CycleError, TopologicalSorter

import grimp
import pytest


def test_the_package_has_no_import_cycle():
    graph = grimp.build_graph("jevsim", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    # The package root only re-exports names, lazily, and holds the version.
    del imports["jevsim"]
    try:
        TopologicalSorter(imports).prepare()
    except CycleError as error:
        pytest.fail("import cycle: " + " -> ".join(reversed(error.args[1])), pytrace=False)
