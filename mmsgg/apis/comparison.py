"""Running several configs over several seeds, into one table."""

import copy
import statistics
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from mmengine import Config
from mmengine.logging import print_log
from prettytable import PrettyTable, TableStyle

from mmsgg.config import build_dataset, differences
from mmsgg.evaluation.scorer import Scores
from mmsgg.io.scores import as_plain
from mmsgg.utils import InputError, atomic_write, read_json, write_json

from .run import run_training

FORMAT_VERSION = 2
RESULT, TABLE = 'finished.json', 'table.md'
COLUMNS = ('R@50', 'R@100', 'mR@50', 'mR@100', 'F@50', 'F@100')


def compare(
    configs: Mapping[str, Config],
    seeds: Sequence[int],
    work_dir: str | Path,
    columns: Sequence[str] = COLUMNS,
    max_seeds: Mapping[str, int] | None = None,
) -> str:
    """Run each config with each seed in ``work_dir/<name>/seed_<seed>``, on the first's cache.

    A finished run is skipped and an interrupted one resumed. One with other settings is refused.
    One whose models' source code has changed is run again.
    ``max_seeds`` gives slow configs, by name, only the first so many seeds.

    Returns:
        A Markdown table of the test scores' mean and range, also kept as ``work_dir/table.md``.
    """
    cache_dir = next(iter(configs.values())).cache_dir
    table = PrettyTable(['config', 'seeds', *dict.fromkeys(columns)])
    table.set_style(TableStyle.MARKDOWN)
    table.align = 'l'
    for name, base in configs.items():
        runs = []
        for seed in list(dict.fromkeys(seeds))[: (max_seeds or {}).get(name)]:
            cfg, folder = copy.deepcopy(base), Path(work_dir, name, f'seed_{seed}')
            options = dict(work_dir=str(folder), cache_dir=cache_dir, resume=True)
            cfg.merge_from_dict(options | {'randomness.seed': seed})
            runs.append(_scores(cfg))
            if unknown := [column for column in columns if column not in runs[-1]]:
                known = ', '.join(key for key in runs[-1] if '/' not in key)
                raise InputError(f'{name} has no score {unknown[0]}, only {known}.')
        cells = (_cell([run[column] for run in runs]) for column in table.field_names[2:])
        table.add_row([name.replace('|', r'\|'), len(runs), *cells])
    with atomic_write(Path(work_dir, TABLE)) as file:
        file.write(f'{table}\n'.encode())
    return str(table)


def _scores(cfg: Config) -> Scores:
    from mmsgg.engine.settings import code_digest, run_settings
    from mmsgg.engine.stages import check_stages
    from mmsgg.engine.work_dir import changed_settings, continue_as_begun

    path, resumed = Path(cfg.work_dir, RESULT), copy.deepcopy(cfg)
    earlier = read_json(path) if path.exists() else {}
    code = code_digest(list(check_stages(cfg).values()))
    if earlier.get('code', code) != code:
        print_log(f'The source code has changed since {cfg.work_dir} was run.', 'current')
        cfg.resume, earlier = False, {}
    else:
        continue_as_begun(resumed)
    dataset = build_dataset(resumed)
    if dataset.splits_by_position and not dataset.has_test_file():
        raise InputError(
            f'The run in {cfg.work_dir} held out other test images than a new run does, so '
            'their scores do not compare. Use another --work-dir.'
        )
    content: dict[str, Any] = {
        'format_version': FORMAT_VERSION,
        'code': code,
        'training': as_plain(run_settings(resumed, dataset, scored=True)),
        'test': [dataset.split('test').digest(), cfg.to_dict()['test_evaluator']],
    }
    if 'scores' in earlier and not (
        changed_settings(earlier['training'], content['training'])
        or differences(earlier['test'], content['test'])
    ):
        print_log(f'{cfg.work_dir} is finished already.', 'current')
        return earlier['scores']
    if not earlier:  # so that an interrupted run is resumed only by the same code
        write_json(path, content)
    write_json(path, content | {'scores': (scores := run_training(cfg))})
    return scores


def _cell(scores: Sequence[float | None]) -> str:
    if not (values := [score for score in scores if score is not None]):
        return '-'
    spread = f' ({min(values):.1f}-{max(values):.1f})' if len(values) > 1 else ''
    return f'{statistics.fmean(values):.1f}{spread}'
