"""Learning that a module has just been imported, before its importer can use it."""

import sys
from collections.abc import Callable, Container
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

Notify = Callable[[str, ModuleType], None]


class ImportWatcher:
    """A finder for `sys.meta_path` that leaves the finding to the others."""

    def __init__(self, names: Container[str], notify: Notify) -> None:
        self._names = names
        self._notify = notify

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name not in self._names or self not in sys.meta_path:
            return None
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            if spec := finder.find_spec(name, path, target):
                if spec.loader:
                    spec.loader = _NotifyingLoader(spec, self._notify)  # type: ignore[assignment]
                return spec
        return None


class _NotifyingLoader:
    def __init__(self, spec: ModuleSpec, notify: Notify) -> None:
        self._spec = spec
        self._loader: Any = spec.loader
        self._notify = notify

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: ModuleType) -> None:
        module.__loader__ = self._spec.loader = self._loader
        self._loader.exec_module(module)
        self._notify(self._spec.name, module)
