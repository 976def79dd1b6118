"""Finding all the files that some runs lack, before the first of them starts."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path

from mmengine import Config

from mmsgg.config import build_dataset, model_config
from mmsgg.config.parts import dataset_source
from mmsgg.datasets import SPLITS
from mmsgg.registry import DATASETS, TASK_UTILS
from mmsgg.utils import InputError
from mmsgg.utils.errors import collecting
from mmsgg.utils.paths import is_file

# What the papers' datasets need, each with its other names. A reader stops at the first it lacks.
DATASET_FILES = {
    'VisualGenomeDataset': (
        ('VG-SGG.h5', 'VG-SGG-with-attri.h5'),
        ('VG-SGG-dicts.json', 'VG-SGG-dicts-with-attri.json'),
        ('image_data.json',),
        ('VG_100K', 'VG_100K_2'),
    ),
    'OpenImagesDataset': (
        ('annotations/categories_dict.json',),
        *((f'annotations/vrd-{split}-anno.json',) for split in SPLITS),
        ('images',),
    ),
}


def check_files(configs: Sequence[Config]) -> None:
    """Raise one ``InputError`` that lists every missing annotation, image, weight and word file."""
    faults: list[str] = []
    for cfg in {json.dumps(dataset_source(cfg)): cfg for cfg in configs}.values():
        with collecting(faults):
            faults += _dataset_faults(cfg)
    for cfg in configs:
        with collecting(faults):
            check_word_vectors(cfg)
        if (path := cfg.get('detector_from')) and not is_file(path):
            faults.append(
                f'The detector {path} is missing. Import or train it as docs/reproducing.md says, '
                'and put its file there.'
            )
    if faults := list(dict.fromkeys(faults)):
        listed = '\n'.join('- ' + fault.strip().replace('\n', '\n  ') for fault in faults)
        raise InputError(f'Nothing was run, because files are missing:\n{listed}')


def check_word_vectors(cfg: Config) -> None:
    """Refuse missing word vectors, which a run would otherwise read only in a later stage."""
    if not cfg.get('load_from') and (vectors := model_config(cfg).get('word_vectors')):
        TASK_UTILS.build(vectors).check()


def _dataset_faults(cfg: Config) -> Iterator[str]:
    root = Path(cfg.dataset.data_root).expanduser()
    needed = DATASET_FILES.get(cfg.dataset.type, ())
    if missing := [names for names in needed if not any((root / n).exists() for n in names)]:
        yield (
            f'The dataset in {root} (--data-root) lacks {", ".join(n[0] for n in missing)}.\n'
            + DATASETS.get(cfg.dataset.type).layout.format(root=root)
        )
        return
    dataset = build_dataset(cfg)
    for graphs in map(dataset.split, SPLITS):
        absent = [path for path in graphs.paths.tolist() if not is_file(path)]
        if absent and cfg.detector.type != 'LayoutDetector':
            yield (
                f'{graphs.source} lacks {len(absent):,} of its {len(graphs):,} images, such as '
                f'{absent[0]}. tools/check_dataset.py lists them.'
            )
