"""Where the files of a COCO dataset lie: the annotations of each split, and their images."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from mmsgg.utils.paths import is_file

SPELLINGS = {'train': ('train',), 'val': ('val', 'valid', 'validation'), 'test': ('test',)}
PATTERNS = ('{}.json', '{}/_annotations.coco.json', 'annotations/{}.json')


def _word(split: str) -> re.Pattern[str]:
    return re.compile(rf'(?<![a-z]){split}(?![a-z])', re.IGNORECASE)


def usual_names(split: str) -> list[str]:
    """Return where a split's file may lie in the dataset's folder."""
    return [pattern.format(name) for name in SPELLINGS[split] for pattern in PATTERNS]


def split_files(root: Path) -> dict[str, Path]:
    """Return the annotation file of each split that has one.

    ``root`` is a folder, or the training file. If that has 'train' in its name or in its folder's,
    the files with 'val' and 'test' in that place belong to it.
    """
    if not root.is_file():
        files = {
            split: root / name
            for split in SPELLINGS
            for name in usual_names(split)[::-1]
            if is_file(root / name)
        }
        others = sorted(root.glob('annotations/*.json'))
        others = [path for path in others if is_named(path, 'train')] or others
        return split_files(others[0]) if not files and len(others) == 1 else files
    files, word = {'train': root}, _word('train')
    for split in ('val', 'test'):
        for name in SPELLINGS[split]:
            sibling = root.with_name(word.sub(name, root.name))
            if word.fullmatch((folder := root.absolute().parent).name):
                cousin = folder.with_name(name) / sibling.name
                sibling = cousin if is_file(cousin) else sibling
            if is_file(sibling) and not sibling.samefile(root):
                files.setdefault(split, sibling)
    return files


def is_named(path: Path, split: str) -> bool:
    """Tell whether a file, or the folder that holds it, is named after a split."""
    word = _word(split)
    return bool(word.search(path.name) or word.fullmatch(path.absolute().parent.name))


def image_folder(annotations: Path, names: Sequence[str]) -> Path:
    """Return the image root: of the usual folders, the one that holds most of ``names``."""
    own = annotations.parent
    roots = [own]
    if own.absolute().name.lower() == 'annotations':
        roots.append(Path(os.path.normpath(own / '..')))
    split = annotations.stem.rpartition('_')[2]  # as in instances_train2017.json
    folders = [root / below for root in roots for below in ('', f'images/{split}', split, 'images')]
    probes = names[:: 1 + len(names) // 20]
    counts = [sum(is_file(folder / name) for name in probes) for folder in folders]
    if max(counts) == 0 and len(roots) > 1 and not any('/' in name for name in probes):
        return folders[-1]  # so that the error names the usual place
    return folders[counts.index(max(counts))]
