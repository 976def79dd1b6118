import ast
from graphlib import TopologicalSorter
from importlib.util import resolve_name

from .helpers import ROOT


def test_no_import_cycles():
    files = [
        path.relative_to(ROOT) for path in ROOT.glob('mmsgg/**/*.py') if '.mim' not in path.parts
    ]
    names = {'.'.join(p.with_suffix('').parts).removesuffix('.__init__'): p for p in files}
    imports = {name: set() for name in names}
    for name, path in names.items():
        for node in ast.walk(ast.parse((ROOT / path).read_bytes())):
            if isinstance(node, ast.ImportFrom):
                base = resolve_name(
                    '.' * node.level + (node.module or ''), '.'.join(path.parent.parts)
                )
                targets = (f'{base}.{alias.name}' for alias in node.names)
                imports[name] |= {t if t in names else base for t in targets} & names.keys()
    assert len(list(TopologicalSorter(imports).static_order())) == len(names) > 100
