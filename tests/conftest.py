import gc
import os
from pathlib import Path

import pytest
import torch
from hypothesis import settings

from .helpers import ROOT, tiny_config

settings.register_profile('seeded', derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile('seeded')

# Training on a GPU repeats itself only when asked to; several tests compare two runs bit by bit.
os.environ.setdefault('CUBLAS_WORKSPACE_CONFIG', ':4096:8')
torch.use_deterministic_algorithms(torch.cuda.is_available(), warn_only=True)


@pytest.fixture
def default_algorithms():
    torch.use_deterministic_algorithms(False)
    yield
    torch.use_deterministic_algorithms(torch.cuda.is_available(), warn_only=True)


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture(autouse=True)
def short_collections():
    # Each stage ends with a collection, which would otherwise visit all of the libraries' objects.
    gc.collect()
    gc.freeze()


def pytest_sessionfinish():
    gc.unfreeze()


@pytest.fixture(scope='session')
def shared():
    """The folder with real data and golden scores, which the project does not ship."""
    if not os.environ.get('MMSGG_SHARED'):
        pytest.skip('MMSGG_SHARED does not name the folder with real data and golden scores')
    return Path(os.environ['MMSGG_SHARED'])


@pytest.fixture(scope='session')
def sample_root(tmp_path_factory):
    """Holds a small synthetic sample and its cache, for all tests."""
    return tmp_path_factory.mktemp('sample')


@pytest.fixture(scope='session')
def trained(sample_root, tmp_path_factory):
    """The config and the scores of one short, unbroken run of both stages."""
    from mmsgg.apis import run_training

    cfg = tiny_config(sample_root, tmp_path_factory.mktemp('run'))
    return cfg, run_training(cfg)


@pytest.fixture(scope='session')
def detected(sample_root, tmp_path_factory):
    """The config and the scores of an SGDet run whose detector has learned something."""
    from mmsgg.apis import run_training

    options = {
        'dataset.images': [120, 9, 11],
        'stages.detector.train_cfg': dict(max_iters=150, validations=1),
        'train_cfg.max_iters': 60,
    }
    config = ROOT / 'configs/baselines/plain_motif_vg.py'
    cfg = tiny_config(sample_root, tmp_path_factory.mktemp('sgdet'), options, config, task='sgdet')
    return cfg, run_training(cfg)
