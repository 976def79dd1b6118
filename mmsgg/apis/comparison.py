"""Running several configs over a grid of options and several seeds, into tables."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from mmengine import Config
from mmengine.logging import print_log

from mmsgg.experiments.grid import Grid, Loader, expand
from mmsgg.utils import InputError
from mmsgg.utils.options import nearest

from .scoring import check_split

# The tables' names, without a suffix.
TABLES = {'test': 'table', 'val': 'validation'}
COLUMNS = ('R@50', 'R@100', 'mR@50', 'mR@100', 'F@50', 'F@100')
RANK_BY = 'F@100'


def compare(
    configs: Mapping[str, Config | Loader],
    seeds: Sequence[int],
    work_dir: str | Path,
    columns: Sequence[str] = COLUMNS,
    max_seeds: Mapping[str, int] | None = None,
    *,
    grid: Grid | None = None,
    rank_by: str = RANK_BY,
    split: str = 'test',
    baseline: str | None = None,
    jobs: int | None = 1,
) -> str:
    """Run each config with each seed in ``work_dir/<name>/seed_<seed>``, on the first's cache.

    A finished run is skipped and an interrupted one resumed. One with other settings is refused.
    One whose models' source code has changed is run again. Equal stages run only once.

    Args:
        configs: By name, a config, or a function that loads it under given options. A grid needs
            such a function.
        max_seeds: Gives slow configs, by name, only the first so many seeds.
        grid: The values to try for each dotted key. Every point is scored on validation, and only
            each config's winner on the test split.
        rank_by: The validation score whose highest mean wins.
        split: With 'val', nothing is scored on the test split.
        baseline: The name of the config from which the others' differences are given, with their
            bootstrap intervals.
        jobs: How many runs go at once; None for one on each GPU or core. With more than one, they
            go in new processes, so a script needs its ``if __name__ == '__main__'``.

    Returns:
        The Markdown table of ``split``, with means and standard deviations. It is also kept in
        ``work_dir``, beside its LaTeX and CSV forms.
    """
    check_split(split)
    if not configs or not seeds:
        raise InputError('A comparison needs at least one config and one seed.')
    if baseline is not None and baseline not in configs:
        raise InputError(f'The baseline {baseline} is no config.{nearest(baseline, configs)}')
    points, columns = expand(configs, grid or {}), list(dict.fromkeys(columns))

    from mmsgg.experiments.comparison import Comparison
    from mmsgg.experiments.workers import Workers, devices_for

    every = [point for own in points.values() for point in own]
    devices = devices_for(every[0].cfg.get('device'), jobs)
    own_seeds = {name: list(dict.fromkeys(seeds))[: (max_seeds or {}).get(name)] for name in points}
    runs = Comparison(points, own_seeds, Path(work_dir))
    shown = list(dict.fromkeys([*columns, rank_by])) if grid else columns
    runs.check_scores(shown, split)
    if baseline is not None:
        runs.check_same_images(every, split, f'The configs have different {split} annotations')

    with Workers(devices) as workers:
        if validated := bool(grid) or split == 'val':
            runs.execute(every, 'val', workers, analysed=baseline is not None and split == 'val')
            runs.check_scores(shown, 'val')
        ranked = {name: runs.rank(name, rank_by) for name in points}
        against = None if baseline is None else ranked[baseline][0]
        if validated:
            rows = [point for own in ranked.values() for point in own]
            table = runs.table(rows, 'val', shown, against if split == 'val' else None)
            table.write(Path(work_dir, TABLES['val']))
            if split == 'val':
                return table.markdown()
            print_log(f'On validation, by {rank_by}:\n{table.markdown()}', 'current')
        winners = [own[0] for own in ranked.values()]
        runs.execute(winners, 'test', workers, analysed=baseline is not None)
    runs.check_scores(columns, 'test')
    (table := runs.table(winners, 'test', columns, against)).write(Path(work_dir, TABLES['test']))
    return table.markdown()
