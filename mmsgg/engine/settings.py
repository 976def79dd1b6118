"""All that decides a run's final weights, so that a resumed or a finished run can be trusted."""

import hashlib
import sys
from pathlib import Path
from typing import Any

from mmengine import Config
from mmengine.dist import get_world_size

from mmsgg import evaluation, models
from mmsgg.config import model_config
from mmsgg.config.checks import REGISTRIES
from mmsgg.config.trees import MISSING, get_at, plain
from mmsgg.datasets import SceneGraphDataset, transforms
from mmsgg.datasets.unlabelled import unlabelled_images
from mmsgg.utils.files import file_digest, source_digest

SETTINGS = (
    *('stages', 'train_cfg', 'optim_wrapper', 'param_scheduler', 'auto_scale_lr', 'randomness'),
    *('detector_from', 'encoder_from', 'train_relations', 'unlabelled', 'overlapping_statistics'),
    *('train_pipeline', 'test_pipeline', 'custom_hooks', 'val_evaluator'),
)
START_FILES = ('load_from', 'detector_from', 'encoder_from', 'train_relations')
# The OpenMMLab packages and torch have fixed or recorded versions.
LIBRARIES = ('mmengine', 'mmcv', 'mmdet', 'mmpretrain', 'torch', 'torchvision', 'builtins', 'abc')


def run_settings(cfg: Config, dataset: SceneGraphDataset, scored: bool) -> dict[str, Any]:
    """Return the options, and hashes of the inputs, that must not change when a run resumes."""
    tree, stages = cfg.to_dict(), cfg.stages.values()
    splits = {split: dataset.split(split) for split in (('train', 'val') if scored else ('train',))}
    contents = {key: _digest(tree.get(key)) for key in START_FILES}
    if isinstance(source := tree.get('unlabelled'), str):
        graphs = unlabelled_images(source, dataset, cfg.model.task == 'sgdet')
        pixels = dataset.image_keys(graphs, decode=True).pixels
        contents['unlabelled'] = graphs.digest() + hashlib.sha256(pixels.tobytes()).hexdigest()[:16]
    return {
        'annotations': {split: graphs.digest() for split, graphs in splits.items()},
        'model': model_config(cfg),
        'ranks': get_world_size(),
        'batch_size': cfg.train_dataloader.batch_size,
        **{key: tree.get(key) for key in SETTINGS},
        'watch': (tree['default_hooks'].get('checkpoint') or {}).get('watch'),
        'contents': contents,
        # Such an option wins over a stage's own value.
        'given_options': sorted(
            option
            for option in tree.get('given_options', ())
            if any(get_at(stage, option.split('.')) is not MISSING for stage in stages)
        ),
    }


def code_digest(compiled: list[Config]) -> str:
    """Return a hash of the source of the models, transforms and metrics, and of the user's parts.

    Comments and layout do not count.
    """
    folders = (Path(str(one.__file__)).parent for one in (models, transforms, evaluation))
    files = {path for folder in folders for path in folder.rglob('*.py')}
    for name in {name for config in compiled for name in _types(plain(config.to_dict()))}:
        kind = next(filter(None, (one.module_dict.get(name) for one in REGISTRIES)), None)
        for module in (sys.modules[one.__module__] for one in getattr(kind, '__mro__', ())):
            package = module.__name__.partition('.')[0]
            if package not in (*LIBRARIES, 'mmsgg') and (
                source := getattr(module, '__file__', None)
            ):
                # A part in a package may rest on the files beside it.
                siblings = Path(source).parent.glob('*.py') if module.__package__ else ()
                files |= {Path(source), *siblings}
    trees = sorted(source_digest(path.read_bytes()) for path in files)
    return hashlib.sha256(''.join(trees).encode()).hexdigest()[:16]


def _types(value: Any) -> list[str]:
    if not isinstance(value, dict | list | tuple):
        return []
    own = (
        [str(value['type']).removeprefix('mmsgg.')]
        if isinstance(value, dict) and 'type' in value
        else []
    )
    parts = value.values() if isinstance(value, dict) else value
    return own + [name for part in parts for name in _types(part)]


def _digest(path: str | None) -> str | None:
    return file_digest(path)[:16] if path and Path(path).is_file() else None
