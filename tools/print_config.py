"""Print the complete config of every stage, as mmengine's Runner gets it. It reads no data."""

import argparse
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from mmsgg.cli import add_config_arguments, config_from, plain_errors


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_config_arguments(parser)
    args = parser.parse_args()

    from mmsgg.engine.stages import check_stages
    from mmsgg.engine.stages.compiling import as_python

    with plain_errors():
        for name, compiled in check_stages(config_from(args, {})).items():
            print(f'# Stage {name}\n{as_python(compiled)}')


if __name__ == '__main__':
    main()
