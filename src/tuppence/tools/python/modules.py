"""Importing the operator's tools files.

Each folder becomes a private package, made anew for every load, and `import helpers` in one of its files
means the `helpers.py` beside it. Putting the folder on `sys.path` instead would let two folders' helpers
collide, keep stale modules after an edit, and let a file named `email.py` break the service's own imports.
"""

import builtins
import inspect
import itertools
import sys
import traceback
from collections.abc import Callable, Mapping, Sequence
from importlib.machinery import FileFinder, ModuleSpec, SourceFileLoader
from importlib.util import find_spec, module_from_spec, spec_from_file_location
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from tuppence.tools.base import ToolLoadError
from tuppence.tools.python.decorator import PACKAGE_PREFIX
from tuppence.tools.python.description import Sources

_numbers = itertools.count()


class Importer:
    """Loads files. Each runs once for each importer, whether it is named or imported by a sibling.

    A file in `sources` is taken from there, and any other is added to them.
    """

    def __init__(self, sources: Sources | None = None) -> None:
        self.sources = {} if sources is None else sources
        self._packages: dict[Path, str] = {}
        if _Finder not in sys.meta_path:
            sys.meta_path.insert(0, _Finder)

    def path_of(self, file: Path) -> Path:
        return file if str(file) in self.sources else file.resolve()

    def load(self, file: Path) -> ModuleType:
        if not (str(file) in self.sources or file.is_file()):
            raise ToolLoadError(f"{file}: {'not a file' if file.exists() else 'no such file'}")
        path = self.path_of(file)
        name = f"{self._package(path.parent)}.{path.name.removesuffix('.py').replace('.', '-')}"
        if name in sys.modules:
            return sys.modules[name]
        spec = spec_from_file_location(name, path, loader=_Loader(name, str(path)))
        assert spec and spec.loader
        module = sys.modules[name] = module_from_spec(spec)
        try:
            spec.loader.exec_module(module)
        except (Exception, SystemExit) as error:
            raise ToolLoadError(_explain(error, path)) from error
        return module

    def _package(self, folder: Path) -> str:
        if folder not in self._packages:
            name = self._packages[folder] = f"{PACKAGE_PREFIX}{next(_numbers)}"
            package = sys.modules[name] = module_from_spec(ModuleSpec(name, None, is_package=True))
            package.__path__ = [str(folder)]
            vars(package)["__sources__"] = self.sources
        return self._packages[folder]


class _Loader(SourceFileLoader):
    def get_code(self, fullname: str) -> CodeType:
        # Cached bytecode would hide an edit that kept the file's size and came within the same second.
        sources = _sources_of(self.name)
        if self.path not in sources:
            # Latin-1 keeps every byte, so that the file's own declared encoding still applies.
            sources[self.path] = self.get_data(self.path).decode("latin-1")
        return compile(sources[self.path].encode("latin-1"), self.path, "exec", dont_inherit=True)

    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__builtins__"] = vars(builtins) | {"__import__": self._import}
        super().exec_module(module)

    def _import(
        self,
        name: str,
        globals: Mapping[str, Any] | None = None,
        locals: Mapping[str, Any] | None = None,
        fromlist: Sequence[str] | None = (),
        level: int = 0,
    ) -> ModuleType:
        package, top = self.name.partition(".")[0], name.partition(".")[0]
        if level or not self._is_sibling(Path(sys.modules[package].__path__[0]), top):
            return __import__(name, globals, locals, fromlist or (), level)
        module = __import__(f"{package}.{name}", fromlist=fromlist or ())
        return module if fromlist else sys.modules[f"{package}.{top}"]

    def _is_sibling(self, folder: Path, name: str) -> bool:
        file = folder / f"{name}.py"
        # In a tools file named stripe.py, `import stripe` means the library.
        if name in sys.stdlib_module_names or name == "tuppence" or str(file) == self.path:
            return False
        sources = _sources_of(self.name)
        if any(str(each) in sources or each.is_file() for each in (file, folder / name / "__init__.py")):
            return True
        return (folder / name).is_dir() and name not in sys.modules and find_spec(name) is None


class _Finder:
    @staticmethod
    def find_spec(
        fullname: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if not (path and fullname.startswith(PACKAGE_PREFIX)):
            return None
        stem = Path(path[0], fullname.rpartition(".")[2])
        for file in (f"{stem}/__init__.py", f"{stem}.py"):
            if file in _sources_of(fullname):
                return spec_from_file_location(fullname, file, loader=_Loader(fullname, file))
        return FileFinder(path[0], (_Loader, [".py"])).find_spec(fullname)


def _sources_of(module: str) -> Sources:
    sources: Sources = sys.modules[module.partition(".")[0]].__sources__
    return sources


def marked_functions(module: ModuleType, mark: str, options: type) -> list[Callable[..., Any]]:
    """The module's functions, defined or imported by name, whose attribute `mark` is an instance of `options`."""
    return [
        value
        for value in vars(module).values()
        # A static look-up, as a module's other objects may be proxies that act on any attribute access.
        if isinstance(inspect.getattr_static(value, mark, None), options)
    ]


def _explain(error: BaseException, path: Path) -> str:
    own_lines = [
        f"{frame.f_code.co_filename}:{line}"
        for frame, line in traceback.walk_tb(error.__traceback__)
        if frame.f_globals.get("__name__", "").startswith(PACKAGE_PREFIX)
    ]
    where = own_lines[-1] if own_lines else str(path)
    cause = f"{type(error).__name__}: {error}"
    if isinstance(error, SyntaxError) and error.filename and error.lineno:
        where, cause = f"{error.filename}:{error.lineno}", f"{type(error).__name__}: {error.msg}"
    elif isinstance(error, SystemExit):
        cause = f'sys.exit({error.code!r}) ran on import; put it under `if __name__ == "__main__":`'
    return f"{where}: {' '.join(cause.split())}"
