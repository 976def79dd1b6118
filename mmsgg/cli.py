"""What the scripts in tools/ share. Imports here stay light, so that --help answers at once."""

import argparse
import errno
import importlib
import os
import signal
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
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


def add_device_argument(parser: argparse.ArgumentParser) -> None:
    """Add ``--device``."""
    parser.add_argument('--device', help='such as cpu or cuda:1 (a CUDA GPU, if there is one)')


def add_config_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the config file and the flags that change it."""
    add = parser.add_argument
    add('config', help='the config file')
    add_part_arguments(parser)
    add('--work-dir', help='where results go (default: work_dirs/<config name>)')
    add_device_argument(parser)
    add('--seed', type=int, help='the random seed')
    add('--launcher', choices=['none', 'pytorch', 'slurm', 'mpi'], help='how the ranks are started')
    add('--local_rank', '--local-rank', type=int, default=0, help='set by the launcher')


def add_dataset_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the flags that name a dataset."""
    parser.add_argument('config', nargs='?', default='mmsgg::stsgg/motif_vg.py', help='optional')
    add_part_arguments(parser)


def import_modules(names: Sequence[str] = ()) -> None:
    """Import modules of the user's own, which may lie in the current folder."""
    sys.path.append(str(Path.cwd()))
    for name in names:
        try:
            importlib.import_module(name)
        except ModuleNotFoundError as error:
            raise InputError(f'Cannot import {name}: {error}.') from None


def parts_config(
    path: str, args: argparse.Namespace, options: dict[str, Any] | None = None
) -> Config:
    """Load a config under the flags of :func:`add_part_arguments`, and then ``options``."""
    from .config import load_config

    import_modules()
    changes = (args.cfg_options or {}) | (options or {})
    if device := getattr(args, 'device', None):
        changes['device'] = device
    return load_config(path, args.task, args.dataset, args.data_root, args.detector, changes)


def config_from(args: argparse.Namespace, options: dict[str, Any]) -> Config:
    """Load the config with the shared flags, and the tool's own ``options`` that are not None."""
    os.environ.setdefault('LOCAL_RANK', str(args.local_rank))
    flags = {'work_dir': args.work_dir, 'randomness.seed': args.seed, 'launcher': args.launcher}
    given = {key: value for key, value in (flags | options).items() if value is not None}
    return parts_config(args.config, args, given)


@contextmanager
def plain_errors(interrupted: str = '') -> Iterator[None]:
    """Exit with the message alone on a fault that the user can mend.

    Args:
        interrupted: How to go on after Ctrl-C.
    """
    try:
        yield
    except KeyboardInterrupt:
        print(f'\nInterrupted. {interrupted}'.rstrip(), file=sys.stderr)
        sys.exit(128 + signal.SIGINT)
    except InputError as error:
        sys.exit(f'error: {error}')
    except ModuleNotFoundError as error:
        if error.name != 'mmcv':
            raise
        sys.exit('error: this model needs mmcv. To install it: pip install mmcv-lite==2.1.0')
    except OSError as error:
        if error.errno not in MACHINE_FAULTS:
            raise
        sys.exit(f'error: {error}')
