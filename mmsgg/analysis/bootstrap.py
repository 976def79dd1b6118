"""An interval for the difference between two configs, over the images and the seeds."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from mmsgg.evaluation.outcomes import Outcomes
from mmsgg.evaluation.recall import Recall

LEVEL, DRAWS = 0.95, 2000
# So many draws at once keep the weights of Visual Genome's test images within 50 MB.
CHUNK = 200


class Difference(NamedTuple):
    """A config's mean score less the baseline's, and the ends of its 95% interval, in points."""

    value: float
    low: float | None = None
    high: float | None = None


def paired_bootstrap(
    runs: Sequence[Outcomes],
    baseline: Sequence[Outcomes],
    keys: Sequence[str],
    same_seeds: bool = False,
    draws: int = DRAWS,
) -> dict[str, Difference]:
    """Return the difference in each of ``keys`` that is a recall or an F score, and has a value.

    Each draw takes as many images as there are, with replacement, and computes the whole score anew
    on them for every run. To the difference of the means it adds an error for the seeds, where
    there are several. The draws are seeded.

    Args:
        runs: One for each seed. These and the ``baseline`` must be of the same images, in order.
        same_seeds: Whether both sides have the same seeds in the same order, which pairs the runs.
    """
    every, by_predicate = [*runs, *baseline], any('/' in key for key in keys)
    images = int(every[0].images[-1]) + 1
    recalls, rng = [run.recalls(by_predicate) for run in every], np.random.default_rng(0)
    parts = {key: _parts(key) for key in keys}
    parts = {
        key: names
        for key, names in parts.items()
        if all(name in own and len(own[name].shares) for own in recalls for name in names)
    }
    # The first column of each (runs, 1 + draws) array is the split as it is.
    values: dict[str, list[np.ndarray]] = {name: [] for own in parts.values() for name in own}
    for weights in _image_weights(rng, images, draws):
        for name, chunks in values.items():
            chunks.append(np.stack([resampled(own[name], weights) for own in recalls]))
    # A resample of three seeds would never reach past them, and would cover far less than 95%.
    student = [rng.standard_t(max(len(own) - 1, 1), draws) for own in (runs, baseline)]

    differences = {}
    for key, names in parts.items():
        scores, *other = (np.hstack(values[name]) for name in names)
        if other:
            scores = 2 * scores * other[0] / (scores + other[0]).clip(1e-12)
        ours, theirs = scores[: len(runs)], scores[len(runs) :]
        value, drawn = np.split(ours.mean(0) - theirs.mean(0), [1])
        for own, errors in zip(
            [ours - theirs] if same_seeds else [ours, theirs], student, strict=False
        ):
            drawn += _seed_error(own) * errors
        low, high = np.quantile(drawn, [(1 - LEVEL) / 2, (1 + LEVEL) / 2]).tolist()
        differences[key] = Difference(value.item(), low, high)
    return differences


def resampled(recall: Recall, weights: np.ndarray) -> np.ndarray:
    """Return (B,) a recall in percent, where (N, B) ``weights`` say how often each image counts.

    A predicate that a draw lacks keeps its recall on the whole split. Were it to count 0, as an
    absent predicate does, every gain in mean recall would shrink.
    """
    from scipy.sparse import csr_array

    rows = np.unique(recall.classes, return_inverse=True)[1]
    shape = rows.max() + 1, len(weights)
    sums, counts = (
        csr_array((own, (rows, recall.images)), shape) @ weights
        for own in (recall.shares, np.ones(len(rows)))
    )
    whole = np.bincount(rows, recall.shares) / np.bincount(rows)
    return 100 * np.where(counts > 0, sums / counts.clip(1), whole[:, None]).sum(0) / recall.width


def _seed_error(scores: np.ndarray) -> float:
    """Return the standard error of the mean of (runs, 1 + draws) scores that more images leave.

    Runs also differ by their luck on single images, which the draws cover already.
    """
    if len(scores) < 2:
        return 0
    by_luck = (scores[:, 1:] - scores[:, :1]).var(0, ddof=1).mean()
    return np.sqrt(max(scores[:, 0].var(ddof=1) - by_luck, 0) / len(scores))


def _parts(key: str) -> tuple[str, ...]:
    """Return the recalls from which a score is computed."""
    return (f'R{key[1:]}', f'mR{key[1:]}') if key.startswith('F@') else (key,)


def _image_weights(rng: np.random.Generator, images: int, draws: int) -> Iterator[np.ndarray]:
    """Yield (N, B) how often each image is taken: once, and then in each chunk of draws."""
    yield np.ones((images, 1))
    for start in range(0, draws, CHUNK):
        count = min(CHUNK, draws - start)
        taken = rng.integers(images, size=(images, count)) * count + np.arange(count)
        yield np.bincount(taken.ravel(), minlength=taken.size).reshape(taken.shape).astype(float)
