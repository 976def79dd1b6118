"""Refusing boxes that are too many, or that were written in another convention."""

import logging

import numpy as np

from mmsgg.structures import GraphSet
from mmsgg.utils.errors import report

MAX_BOXES = 1000
# A box fits its image if it ends no further outside than this share of a side.
SLACK = 0.02
# So many boxes must misfit before a file is suspected, and so many fit another convention.
SUSPECT_SHARE, CONVINCING_SHARE = 0.1, 0.98


def check_boxes(graphs: GraphSet) -> None:
    """Report the images past the limit of boxes, and warn of boxes outside their image."""
    counts = np.diff(graphs.box_offsets)
    for i in np.flatnonzero(counts > MAX_BOXES):
        report(
            f'{graphs.source}: image {graphs.image_ids[i]} has {counts[i]:,} '
            f'boxes; the limit is {MAX_BOXES:,}.'
        )
    boxes, sizes = graphs.boxes, graphs.sizes[graphs.box_images()]
    if len(boxes) and 0 < boxes.max() <= 1.01 < graphs.sizes.min():
        report(f'{graphs.source}: all boxes lie within 0 to 1, but must be in pixels.')
    outside = ((boxes[:, :2] > sizes) | (boxes[:, 2:] < 0)).any(1) & sizes.all(1)
    if not outside.any():
        return
    sample = graphs[int(graphs.box_images()[outside.argmax()])]
    fault = (
        f'{graphs.source}: {outside.sum():,} of {len(boxes):,} boxes lie wholly outside their '
        f'image. The first has corners {boxes[outside.argmax()].tolist()}, in image '
        f'{sample.image_id} of {sample.size[0]}x{sample.size[1]} pixels.'
    )
    if outside.sum() > max(SUSPECT_SHARE * len(boxes), 2):
        report(f'{fault} Were the images resized or rotated after labelling?')
    else:  # public datasets hold a few of these
        logging.getLogger('mmsgg').warning(fault)


def check_coco_convention(graphs: GraphSet) -> None:
    """Report a COCO file whose ``bbox`` is likely not [x, y, width, height] in pixels."""
    owners = graphs.box_images()
    sizes = graphs.sizes[owners].astype(float)
    written = np.hstack([graphs.boxes[:, :2], graphs.boxes[:, 2:] - graphs.boxes[:, :2]])
    known = sizes.min(1, initial=np.inf) > 2
    tiny = (written <= 1 + SLACK).all(1) & (known | ~sizes.all(1))
    # Whole numbers this small are dots in a corner, and no shares.
    shares = np.bincount(owners, tiny & (written % 1 != 0).any(1)) > 0
    normalised = (shares & (np.bincount(owners, ~tiny) == 0))[owners]
    if normalised.any():
        rows, fits = normalised, _fit_shares(written[normalised], np.ones(2))
        convention = f'{max(fits, key=fits.__getitem__)} in shares of the image'
    elif found := _likelier_convention(written[known], sizes[known]):
        rows, convention = known & ~_fits(graphs.boxes, sizes), found
        rows = rows if rows.any() else known
    else:
        return
    sample = graphs[int(owners[rows.argmax()])]
    size = f' of {sample.size[0]}x{sample.size[1]} pixels' * (min(sample.size) > 0)
    report(
        f'{graphs.source}: the boxes look like {convention}, such as '
        f'{written[rows.argmax()].astype(float).round(4).tolist()} in image {sample.image_id}'
        f'{size}. A COCO bbox must be [x, y, width, height] in pixels, within its image.'
    )


def _likelier_convention(written: np.ndarray, sizes: np.ndarray) -> str | None:
    if not len(written):
        return None
    own, *others = _fit_shares(written, sizes).items()
    name, share = max(others, key=lambda item: item[1])
    misfits = round((1 - own[1]) * len(written))
    if misfits >= max(SUSPECT_SHARE * len(written), 2) and share >= CONVINCING_SHARE:
        return f'{name} in pixels'
    # Boxes all over a large image never stay in its first 100 pixels.
    if len(written) >= 20 and written.max() <= 101 and np.median(sizes.min(1)) >= 300:
        fits = _fit_shares(written, np.full(2, 100))
        name = max(fits, key=fits.__getitem__)
        # Percentages are seldom whole numbers.
        if fits[name] >= CONVINCING_SHARE and (written % 1 != 0).mean() > 0.5:
            return f'{name} in percent of the image'
    return None


def _fit_shares(written: np.ndarray, sizes: np.ndarray) -> dict[str, float]:
    """Return, for each convention, the share of the (n, 4) boxes that then fit their image."""
    start, rest = written[:, :2], written[:, 2:]
    readings = {
        '[x, y, width, height]': np.hstack([start, start + rest]),
        'corners [x1, y1, x2, y2]': written,
        'YOLO centres [cx, cy, width, height]': np.hstack([start - rest / 2, start + rest / 2]),
        'corners [y1, x1, y2, x2]': written[:, [1, 0, 3, 2]],
        '[y, x, height, width]': np.hstack([start, start + rest])[:, [1, 0, 3, 2]],
    }
    return {name: float(_fits(boxes, sizes).mean()) for name, boxes in readings.items()}


def _fits(corners: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    start, end = corners[:, :2], corners[:, 2:]
    return ((start >= -SLACK * sizes) & (start <= end) & (end <= (1 + SLACK) * sizes)).all(1)
