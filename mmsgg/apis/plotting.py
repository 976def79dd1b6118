from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from mmsgg.io.model_header import read_model_header
from mmsgg.io.scores import winner_folder
from mmsgg.utils import InputError, atomic_write, read_json

if TYPE_CHECKING:
    from mmsgg.visualization.plots import Result


def plot_runs(
    work_dirs: Sequence[str | Path], out_dir: str | Path, k: int = 100, file_format: str = 'png'
) -> list[Path]:
    """Draw the trade-off of R@k and mR@k, and the recall of each predicate; return the two files.

    Args:
        work_dirs: Each of one run, or of one config of a comparison, whose seeds are averaged.
            After a grid, those are the seeds of its winner.
        file_format: 'png' or 'pdf'.
    """
    if file_format not in ('png', 'pdf'):
        raise InputError(f"Plots are written as 'png' or 'pdf', not as {file_format!r}.")

    from matplotlib import rc_context

    from mmsgg.visualization.plots import plot_predicates, plot_trade_off

    folders = [Path(folder) for folder in work_dirs]
    names = [folder.resolve().name for folder in folders]
    results = [
        _read(folder, name if names.count(name) == 1 else str(folder), k)
        for folder, name in zip(folders, names, strict=True)
    ]
    files = [Path(out_dir, f'{name}.{file_format}') for name in ('trade_off', 'predicates')]
    for path, plot in zip(files, (plot_trade_off, plot_predicates), strict=True):
        # Publishers refuse matplotlib's default, Type 3 fonts.
        with atomic_write(path) as file, rc_context({'pdf.fonttype': 42}):
            plot(results, k).savefig(file, format=file_format, dpi=120)
    return files


def _read(folder: Path, name: str, k: int) -> Result:
    from mmsgg.visualization.plots import Result

    seeds = winner_folder(folder).glob('seed_*/metrics.json')
    files = sorted(folder.glob('metrics.json')) or sorted(seeds)
    if not files:
        raise InputError(f'{folder} is no finished run: it has no metrics.json.')
    runs, keys = [read_json(path) for path in files], (f'R@{k}', f'mR@{k}')
    for path, run in zip(files, runs, strict=True):
        if not isinstance(run, dict) or any(run.get(key) is None for key in keys):
            raise InputError(f'{path} has no {" and ".join(keys)}.')
    config, counts = read_model_header(files[0].with_name('model.safetensors'))
    recalls = {p: [run.get(f'R@{k}/{p}') for run in runs] for p in counts}
    return Result(
        name,
        config['relation_head']['type'],
        np.array([[run[key] for key in keys] for run in runs]),
        {p: float(np.mean(values)) for p, values in recalls.items() if None not in values},
        counts,
    )
