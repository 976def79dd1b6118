"""Config files one at a time, so that what a user's file sets can be told from what it inherits."""

import ast
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

from mmengine import Config, ConfigDict, load
from mmengine.config.utils import RemoveAssignFromAST

from mmsgg.utils import InputError
from mmsgg.utils.files import shipped

from .trees import Tree, plain

CONFIGS = shipped('configs')
PRESETS = CONFIGS / '_base_'


@dataclass(frozen=True)
class ConfigFile:
    """One file of a chain of inheritance.

    Attributes:
        bases: As the file names them.
        code: Its Python statements; None if ``values`` holds all that it sets.
        references: The placeholders that mmengine puts for ``{{_base_.key}}``, with their keys.
    """

    path: Path
    bases: list[str] = field(default_factory=list)
    code: ast.Module | None = None
    values: Tree = field(default_factory=dict)
    references: dict[str, str] = field(default_factory=dict)

    @property
    def is_preset(self) -> bool:
        """Whether it is a shipped part, which a later one of its kind replaces."""
        return self.path.is_relative_to(PRESETS)

    def run(self, inherited: Tree) -> tuple[Tree, Tree]:
        """Return ``inherited`` after any edits through ``_base_``, and what the file sets."""
        base, values = ConfigDict(inherited), self.values
        if self.code is not None:
            exec(compile(self.code, self.path, 'exec'), names := dict[str, Any](_base_=base))
            values = {
                name: value
                for name, value in names.items()
                if name != '_base_'
                and not name.startswith('__')
                and not isinstance(value, FunctionType | ModuleType)
            }
        return plain(base), plain(Config._substitute_base_vars(values, self.references, base))

    def variables(self) -> set[str]:
        """Return the names that its statements read, also from ``_base_``."""
        names = {key.partition('.')[0] for key in self.references.values()}
        for node in ast.walk(self.code) if self.code else ():
            match node:
                case ast.Name(id=name, ctx=ast.Load()):
                    names.add(name)
                case ast.Attribute(value=ast.Name(id='_base_'), attr=name):
                    names.add(name)
        return names


def find_config(path: str | Path) -> Path:
    """Return the file ``path``, or else the shipped config whose path ends so."""
    if Path(path).is_file():
        return Path(path)
    parts = Path(str(path).removeprefix('mmsgg::')).parts
    for file in CONFIGS.rglob('*.py'):
        if ('configs', *file.relative_to(CONFIGS).parts)[-len(parts) :] == parts:
            return file
    raise InputError(f'The config {path} does not exist.')


def read_chain(path: Path, heirs: tuple[Path, ...] = ()) -> list[ConfigFile]:
    """Return a file and all that it inherits, each once, with the bases first."""
    if (path := path.resolve()) in heirs:
        raise InputError(f'The config {path} inherits from itself.')
    own, chain = _read(path), dict[Path, ConfigFile]()
    for base in own.bases:
        if '::' in base and not base.startswith('mmsgg::'):
            values = Config.fromstring(f'_base_ = {base!r}', '.py').to_dict()
            files = [ConfigFile(Path(base), values=values)]
        else:
            target = CONFIGS / base[len('mmsgg::') :] if '::' in base else path.parent / base
            if not target.is_file():
                raise InputError(f'{path} inherits from {base}, which does not exist.')
            files = read_chain(target, (*heirs, path))
        chain |= {file.path: file for file in files}
    return [*chain.values(), own]


def _read(path: Path) -> ConfigFile:
    try:
        if path.is_relative_to(PRESETS) or Config._is_lazy_import(str(path)):
            return ConfigFile(path, values=Config.fromfile(path).to_dict())
        with tempfile.TemporaryDirectory() as folder:
            copy = str(Path(folder, path.name))
            Config._substitute_predefined_vars(str(path), copy)
            Config._substitute_env_variables(copy, copy)
            references = Config._pre_substitute_base_vars(copy, copy)
            bases = Config._get_base_files(copy)
            if path.suffix != '.py':
                values = plain(load(copy), without=['_base_'])
                return ConfigFile(path, bases, values=values, references=references)
            code = RemoveAssignFromAST('_base_').visit(ast.parse(Path(copy).read_bytes()))
        return ConfigFile(path, bases, code, references=references)
    except (SyntaxError, UnicodeError) as error:
        raise InputError(f'The config {path} cannot be read: {error}.') from None
