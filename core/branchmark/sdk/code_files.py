"""Loading the functions that a run names as `FILE.py:FUNCTION`.

No action can reach this module, so no request loads a file. And a stored run may come from anyone with an editor's
link, so a function is loaded only if the user of this machine has named that very function of that very file.
"""

import hashlib
import importlib
import os
import shlex
import sys
import traceback
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import redirect_stdout
from functools import reduce
from importlib.util import find_spec, module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Any

from branchmark.errors import BadInput
from branchmark.execution.code_files import Use, project_root
from branchmark.execution.config import is_file
from branchmark.formats import shorten
from branchmark.metrics.libraries import is_metric
from branchmark.model.captured.members import file_of, is_own
from branchmark.store.database import home_folder, write_home_file

# What the last load added to `sys.path` and `sys.modules`. The next takes it away, as the files may have been edited.
_folders: list[str] = []
_modules: set[str] = set()


def trust(references: Iterable[str]) -> None:
    """For the functions that the user has named. Runs that inherit them may load them from now on."""
    for reference in references:
        write_home_file(_mark(*_locate(reference)), b"")


def load(uses: Sequence[Use]) -> dict[Use, Any]:
    """As the files are now. None of them runs unless all are trusted."""
    located = {reference: _locate(reference) for _, reference in uses}
    _require_trust(located.values())
    modules = _import(list(dict.fromkeys(file for file, _ in located.values())))
    return {use: _member(modules[file], file, name, use) for use in uses for file, name in [located[use[1]]]}


def _locate(reference: str) -> tuple[Path, str]:
    file, _, name = reference.rpartition(":")
    root = project_root()
    if not is_file(path := Path(os.path.realpath(root / file))):
        raise BadInput(f"There is no file {file} in {root}, so the function {name} cannot be loaded.")
    return path, name


def _mark(file: Path, name: str) -> Path:
    return home_folder() / "trusted" / hashlib.sha256(os.fsencode(f"{file}:{name}")).hexdigest()


def _require_trust(functions: Iterable[tuple[Path, str]]) -> None:
    unknown, root = [(file, name) for file, name in functions if not is_file(_mark(file, name))], project_root()
    if outside := [f"{file}:{name}" for file, name in unknown if not file.is_relative_to(root)]:
        raise BadInput(
            f"The stored run names {outside[0]}, which is outside this project ({root}), so it was not loaded. "
            "Give the run your own endpoint, metrics and tools."
        )
    if shown := [f"{os.path.relpath(file)}:{name}" for file, name in unknown]:
        words = shlex.join(f"./{each}" if each.startswith("-") else each for each in shown)
        raise BadInput(
            f"The stored run names {', '.join(shown)}, which you have not run here before, so nothing was loaded. "
            f"If that is the code that you expect, allow it once: branchmark trust {words}"
        )


def _import(files: list[Path]) -> dict[Path, ModuleType]:
    """Each file can import its siblings, as a script can, and the packages at the project's root."""
    for name in _modules:
        sys.modules.pop(name, None)
    sys.path[:] = [folder for folder in sys.path if folder not in _folders]
    homes = list(dict.fromkeys(map(_home_of, files)))
    first = [str(home) for home in homes if str(home) not in sys.path]
    last = [root for root in [str(project_root())] if root not in (*sys.path, *first)]
    sys.path[:], _folders[:] = [*first, *sys.path, *last], [*first, *last]
    importlib.invalidate_caches()
    _modules.clear()
    before, ambiguous = set(sys.modules), _ambiguous(homes)
    # Importing a name that two folders have would give one of them the other's module. A None makes it fail.
    sys.modules.update(dict.fromkeys(ambiguous - before))  # type: ignore[arg-type]
    # Cached bytecode outlives an edit that keeps a file's size and second, and the hash would be of other code.
    writes_none, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    try:
        return {file: _executed(file, ambiguous) for file in files}
    finally:
        sys.dont_write_bytecode = writes_none
        _modules.update(name for name in set(sys.modules) - before if _is_own(name, [*homes, project_root()]))


def _home_of(file: Path) -> Path:
    """The folder from which Python imports it: its own, or the one above its package."""
    return next((folder for folder in file.parents if not is_file(folder / "__init__.py")), file.parent)


def _ambiguous(homes: list[Path]) -> set[str]:
    offered = Counter(
        name
        for home in homes
        for name in {
            *(file.stem for file in home.glob("*.py")),
            *(init.parent.name for init in home.glob("*/__init__.py")),
        }
    )
    return {name for name, times in offered.items() if times > 1} - sys.stdlib_module_names


def _is_own(name: str, folders: list[Path]) -> bool:
    """A virtual environment may lie inside the project, and its libraries must not be imported twice."""
    if (module := sys.modules[name]) is None:
        return True
    return is_own(module, "__main__") and any(map(Path(file_of(module) or "").is_relative_to, folders))


def _executed(file: Path, ambiguous: set[str]) -> ModuleType:
    parts = file.relative_to(_home_of(file)).with_suffix("").parts
    name = ".".join(parts).removesuffix(".__init__")
    try:
        with redirect_stdout(sys.stderr):
            if len(parts) > 1 or _is_importable_as(name, file):  # a sibling that imports it then gets the same module
                module = importlib.import_module(name)
                if Path(module.__file__ or "").resolve() != file:
                    raise ImportError(f"the module {name} is {module.__file__} already")
                return module
            name = f"_file_{hashlib.sha256(os.fsencode(file)).hexdigest()[:12]}"
            spec = spec_from_file_location(name, file)
            assert spec
            assert spec.loader
            sys.modules[name] = module = module_from_spec(spec)
            spec.loader.exec_module(module)
            return module
    except (Exception, SystemExit) as error:
        raise BadInput(f"Cannot load {os.path.relpath(file)}{_explain(error, file, ambiguous)}") from error


def _is_importable_as(name: str, file: Path) -> bool:
    if not name.isidentifier() or name == "__main__" or name in sys.stdlib_module_names:
        return False
    spec = find_spec(name)
    return bool(spec and spec.origin and Path(spec.origin).resolve() == file)


def _explain(error: BaseException, file: Path, ambiguous: set[str]) -> str:
    lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(file)]
    where = f" line {lines[-1]}" if lines else ""
    if isinstance(error, ModuleNotFoundError) and (missing := (error.name or "").partition(".")[0]):
        if missing in ambiguous:
            return f"{where}: two of the run's folders have a module {missing}. Rename one."
        return f"{where}: {error}. Install it beside Branchmark, for {sys.executable}."
    return f"{where}: {type(error).__name__}: {shorten(str(error), 1000)}"


def _member(module: ModuleType, file: Path, name: str, use: Use) -> Any:
    try:
        found = reduce(getattr, name.split("."), module)
    except AttributeError:
        own = [key for key, value in vars(module).items() if getattr(value, "__module__", None) == module.__name__]
        has = f"It defines: {shorten(', '.join(own), 300)}." if own else "It defines no function."
        raise BadInput(f"{os.path.relpath(file)} has no {name}. {has}") from None
    if isinstance(found, type) or not (is_metric if use[0] == "metric" else callable)(found):
        what = "a class" if isinstance(found, type) else f"of the type {type(found).__name__}"
        raise BadInput(f"{use[1]} is {what}, and the {use[0]} must be a function.")
    return found
