"""Finding the image files that a run could not use, before it starts."""

from collections import Counter
from pathlib import Path

import numpy as np

from mmsgg.structures import GraphSet
from mmsgg.utils import InputError
from mmsgg.utils.image_files import Content, read_contents
from mmsgg.utils.paths import is_file

WITHOUT_IMAGES = 'To train on boxes and labels without images, pass --detector layout.'


def usable_contents(graphs: GraphSet, cache_dir: Path) -> list[Content]:
    """Return the content of each image, or refuse unless all decode to their recorded size."""
    contents = read_contents(graphs.paths.tolist(), cache_dir)
    if len(faulty := _faulty(graphs, contents)):
        first = _describe(graphs, faulty, limit=1)[0]
        more = f'\nIn all, {len(faulty):,} of its images cannot be used; tools/check_dataset.py '
        raise InputError(first + f'{more}lists them.' * (1 < len(faulty) < len(graphs)))
    return [content for content in contents if content is not None]


def image_faults(graphs: GraphSet, cache_dir: Path) -> list[str]:
    """Describe each image that is missing, unreadable or of another size than recorded."""
    return _describe(graphs, _faulty(graphs, read_contents(graphs.paths.tolist(), cache_dir)))


def _faulty(graphs: GraphSet, contents: list[Content | None]) -> np.ndarray:
    pairs = zip(contents, graphs.sizes.tolist(), strict=True)
    # The reader has reported an image without a size.
    return np.flatnonzero([all(size) and not (own and own.has_size(size)) for own, size in pairs])


def missing_folders(graphs: GraphSet, rows: np.ndarray) -> tuple[list[str], np.ndarray]:
    """Describe once each folder that has none of several images; return the other ``rows`` too."""
    folders = [Path(path).parent for path in graphs.paths.tolist()]
    absent = [row for row in rows if not is_file(graphs.paths[row])]
    totals, counts = Counter(folders), Counter(folders[row] for row in absent)
    empty = {folder: n for folder, n in counts.items() if n == totals[folder] > 1}
    faults = [
        f'{graphs.source}: the folder {folder} '
        f'{"has none" if folder.is_dir() else "is missing, with all"} of its {count:,} images, '
        f'such as {Path(graphs.paths[folders.index(folder)]).name}. {WITHOUT_IMAGES}'
        for folder, count in empty.items()
    ]
    return faults, np.array([row for row in rows if folders[row] not in empty], dtype=int)


def _describe(graphs: GraphSet, rows: np.ndarray, limit: int | None = None) -> list[str]:
    faults, rows = missing_folders(graphs, rows) if len(rows) else ([], rows)
    for sample in map(graphs.__getitem__, rows[:limit]):
        image = f'{graphs.source}: image {sample.image_id}'
        if not is_file(sample.path):
            faults.append(f'{image}: its file {sample.path} is missing. {WITHOUT_IMAGES}')
            continue
        try:
            sample.load_image()
            faults.append(f'{image}: {sample.path} changed while it was checked.')
        except InputError as error:
            faults.append(f'{image}: {error}')
    return faults
