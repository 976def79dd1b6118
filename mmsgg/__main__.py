"""The `mmsgg` command: each script of tools/ as a subcommand."""

import ast
import os
import runpy
import subprocess
import sys
from pathlib import Path

from .utils.files import shipped
from .version import __version__


def _summary(script: Path) -> str:
    text = script.read_text(encoding='utf-8')
    if script.suffix == '.sh':
        return text.splitlines()[1].removeprefix('# ')
    return ast.get_docstring(ast.parse(text)) or ''


def main() -> None:
    """Run the tool that the first argument names."""
    tools = shipped('tools')
    patterns = ('*.py', 'dist_*.sh', 'slurm_*.sh')
    scripts = {path.stem: path for pattern in patterns for path in sorted(tools.glob(pattern))}
    name, *arguments = sys.argv[1:] or ['--help']
    if name == '--version':
        print(__version__)
    elif (script := scripts.get(name.replace('-', '_'))) is None:
        lines = [f'  {command:18} {_summary(path)}' for command, path in scripts.items()]
        usage = '\n'.join(['usage: mmsgg COMMAND [ARGUMENTS]', '', *lines])
        if name not in ('-h', '--help'):
            sys.exit(f'{usage}\n\nerror: there is no command {name!r}.')
        print(usage)
    elif script.suffix == '.sh':
        env = os.environ | {'PYTHON': sys.executable}
        sys.exit(subprocess.call(['bash', script, *arguments], env=env))
    else:
        tool = runpy.run_path(str(script))
        sys.argv = [f'mmsgg {name}', *arguments]
        tool['main']()


if __name__ == '__main__':
    main()
