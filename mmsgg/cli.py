"""What the scripts in tools/ share. Imports here stay light, so that --help answers at once."""

import argparse
import errno
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from mmengine import Config, DictAction

from .utils import InputError

MACHINE_FAULTS = (
    errno.ENOSPC,
    errno.EDQUOT,
    errno.EROFS,
    errno.EACCES,
    errno.ENOTDIR,
    errno.EISDIR,
)


def add_part_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the flags that swap one part of any config."""
    add = parser.add_argument
    add('--task', choices=['predcls', 'sgcls', 'sgdet'], help='replace the task')
    add('--dataset', help='a name in configs/_base_/datasets, or a file: replace the dataset')
    add('--data-root', help='the folder that holds the dataset')
    add('--detector', help='a name in configs/_base_/detectors, or a file: replace the detector')
    add(
        '--cfg-options',
        nargs='+',
        action=DictAction,
        metavar='KEY=VALUE',
        help='change config values, such as train_dataloader.batch_size=8',
    )


def add_config_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add('config', help='the config file')
    add_part_arguments(parser)
    add('--work-dir', help='where results go (default: work_dirs/<config name>)')
    add('--seed', type=int, help='the random seed')
    add('--launcher', choices=['none', 'pytorch', 'slurm', 'mpi'], help='how the ranks are started')
    add('--local_rank', '--local-rank', type=int, default=0, help='set by the launcher')


def config_from(args: argparse.Namespace, options: dict[str, Any]) -> Config:
    """Load the config with the shared flags, and the tool's own ``options`` that are not None."""
    from .config import load_config

    os.environ.setdefault('LOCAL_RANK', str(args.local_rank))
    flags = {'work_dir': args.work_dir, 'randomness.seed': args.seed, 'launcher': args.launcher}
    given = {key: value for key, value in (flags | options).items() if value is not None}
    changes = (args.cfg_options or {}) | given
    return load_config(args.config, args.task, args.dataset, args.data_root, args.detector, changes)


@contextmanager
def plain_errors() -> Iterator[None]:
    """Exit with the message alone on a fault that the user can mend."""
    try:
        yield
    except InputError as error:
        sys.exit(f'error: {error}')
    except OSError as error:
        if error.errno not in MACHINE_FAULTS:
            raise
        sys.exit(f'error: {error}')
