"""Lets a module that a release documented be imported under the name that it had then."""

import sys
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType

#: The released name of each module, and its name now.
MOVED = {
    "woodfrog_memory.backup": "woodfrog_memory.ledger.backup",
    "woodfrog_memory.backup.locks": "woodfrog_memory.ledger.backup.locks",
    "woodfrog_memory.backup.restore": "woodfrog_memory.ledger.backup.restore",
    "woodfrog_memory.index.backend": "woodfrog_memory.index.vector_index",
    "woodfrog_memory.index.homes": "woodfrog_memory.index.backends.selection",
    "woodfrog_memory.ledger.keywords": "woodfrog_memory.ledger.lookup.keywords",
    "woodfrog_memory.recovery": "woodfrog_memory.model.recovery",
}


class OldNames(MetaPathFinder, Loader):
    """An import hook that answers an old name with the very module that has the new one."""

    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        return ModuleSpec(name, self) if name in MOVED else None

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = import_module(MOVED[module.__name__])
