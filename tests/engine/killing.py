"""Trains the sample, unbroken and under kills at random moments. A script, so that it can fork."""

import multiprocessing
import random
import sys
import time
from pathlib import Path

import mmsgg.engine  # noqa: F401  (imported once, for all attempts)
from mmsgg.apis import run_training
from mmsgg.config import build_dataset

from ..helpers import tiny_config


def config(root, name):
    options = {'cache_dir': str(root / name / 'cache'), 'resume': True, 'log_level': 'ERROR'}
    return tiny_config(root, root / name, options, 'motif_itrans_vg.py')


def attempt(cfg, seconds=None):
    process = multiprocessing.get_context('fork').Process(target=run_training, args=(cfg,))
    process.start()
    process.join(seconds)
    process.kill()
    process.join()
    assert process.exitcode in (0, -9)
    return process.exitcode == 0


def main(root, kills):
    build_dataset(config(root, 'whole')).split('train')
    # The first run imports what the later ones find loaded.
    run_training(config(root, 'first'))
    start = time.monotonic()
    assert attempt(config(root, 'whole'))
    length, rng, run = time.monotonic() - start, random.Random(0), 0
    while kills > 0:
        run += 1
        while not attempt(
            config(root, f'killed{run}'), rng.uniform(0, length / 2) if kills else None
        ):
            kills -= 1


if __name__ == '__main__':
    main(Path(sys.argv[1]), int(sys.argv[2]))
