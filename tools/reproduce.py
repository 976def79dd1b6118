"""Run the rows of a paper's table, and print our figures beside the paper's."""

import argparse
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from mmsgg.cli import add_device_argument, add_part_arguments, import_modules, plain_errors
from mmsgg.papers.tables import papers, read_table, read_tables


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add('paper', choices=papers())
    add('table', nargs='?', type=int, help='its number; without one, the tables are listed')
    add('--rows', nargs='+', default=[], metavar='NAME', help='only these, such as Motif+ST-SGG')
    add('--show', action='store_true', help="only print the paper's figures")
    add('--check', action='store_true', help='only check the files and the configs')
    add('--seeds', nargs='+', type=int, default=[666], help='ours is the mean over them (666)')
    add('--pretrained', default='data', help='the folder with GloVe and the detectors (data)')
    add('--work-dir', default='work_dirs/reproduce', help='holds the runs and the tables')
    add_part_arguments(parser)
    add_device_argument(parser)
    args = parser.parse_args()

    with plain_errors('To resume, run the same command again.'):
        if args.table is None:
            for number, table in read_tables(args.paper).items():
                print(f'{number}  {table.title}')
            return
        table = read_table(args.paper, args.table).only(args.task, args.rows)
        if args.show:
            print(table.as_markdown())
            return

        from mmsgg.papers.reproducing import Reproduction

        import_modules()
        options = (args.cfg_options or {}) | ({'device': args.device} if args.device else {})
        parts = args.dataset, args.data_root, args.detector, options
        work = Reproduction(table, *parts, args.pretrained, args.work_dir)
        if args.check:
            print(f'Every file is there for the {len(work.check())} run(s) of this table.')
        else:
            print(work.run(args.seeds))


if __name__ == '__main__':
    main()
