"""One run of a comparison: its folder, and whether the scores there still hold."""

import copy
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mmengine import Config
from mmengine.logging import print_log

from mmsgg.apis.run import run_training
from mmsgg.config import as_list, build_dataset, differences
from mmsgg.config.parts import dataset_source
from mmsgg.datasets import SceneGraphDataset
from mmsgg.engine.settings import code_digest, run_settings
from mmsgg.engine.stages import check_stages
from mmsgg.engine.stages.chain import stage_keys
from mmsgg.engine.stages.store import StageStore
from mmsgg.engine.work_dir import (
    changed_settings,
    check_settings,
    continue_as_begun,
    earlier_run,
    locked,
)
from mmsgg.evaluation.scorer import Scorer, Scores
from mmsgg.io.scores import as_plain, scores_folder
from mmsgg.utils import InputError, read_json, set_aside, write_json

FORMAT_VERSION = 2
RESULT = 'finished.json'
# Where that file has the scores of each split.
FIELDS = {'test': 'scores', 'val': 'val_scores'}


@dataclass(eq=False)
class Run:
    """One config with one seed.

    Attributes:
        content: What ``finished.json`` is to hold, with the earlier scores that still count.
        digests: The hashes of the 'val' and the 'test' annotations.
        score_names: The keys of its scores, if they can be told beforehand.
        outdated: Whether the folder holds a run of other source code.
    """

    cfg: Config
    store: StageStore
    content: dict[str, Any]
    digests: dict[str, str]
    score_names: list[str] | None
    outdated: bool

    def scores(self, split: str) -> Scores | None:
        """Return the scores on 'val' or 'test', if the run has them."""
        return self.content.get(FIELDS[split])

    def folder(self, split: str) -> Path:
        """Return the folder that holds those scores."""
        return scores_folder(self.cfg.work_dir, split)

    def execute(self, split: str, device: str | None) -> Run:
        """Train whatever is left, score the model on ``split``, and return this run with that."""
        cfg, folder = copy.deepcopy(self.cfg), Path(self.cfg.work_dir)
        if device is not None:
            cfg.device = device
        with locked(folder):
            if self.outdated:
                kept = ('previous', '.lock', RESULT)
                moved = set_aside(folder, [p.name for p in folder.iterdir() if p.name not in kept])
                print_log(f'The source code has changed; the earlier run is in {moved}', 'current')
            # From now on, an interrupted run is resumed only by the same code.
            write_json(folder / RESULT, self.content)
        self.outdated = False
        self.content[FIELDS[split]] = run_training(cfg, split, self.store)
        write_json(folder / RESULT, self.content)
        return self


class Planner:
    """Checks the runs of one comparison before any of them starts. It reads each dataset once."""

    def __init__(self, work_dir: Path, cache_dir: str) -> None:
        self.work_dir, self.cache_dir = work_dir, cache_dir
        self._datasets: dict[str, SceneGraphDataset] = {}

    def plan(self, base: Config, folder: Path, seed: int) -> Run:
        """Return the run in ``folder/seed_<seed>``. Refuse an earlier one with other settings."""
        cfg, folder = copy.deepcopy(base), self.work_dir / folder / f'seed_{seed}'
        options = dict(work_dir=str(folder), cache_dir=self.cache_dir, resume=True)
        cfg.merge_from_dict(options | {'randomness.seed': seed})
        earlier = read_json(folder / RESULT) if (folder / RESULT).exists() else {}
        if earlier.get('format_version', 1) > FORMAT_VERSION:
            raise InputError(f'{folder / RESULT} needs a newer mmsgg.')
        code, begun = code_digest(list(check_stages(cfg).values())), copy.deepcopy(cfg)
        if outdated := earlier.get('code', code) != code:
            begun.resume, earlier = False, {}
        continue_as_begun(begun)
        dataset = self._dataset(begun)
        if dataset.splits_by_position and not dataset.has_test_file():
            raise InputError(
                f'The run in {folder} held out other test images than a new run does, so '
                'their scores do not compare. Use another --work-dir.'
            )
        settings = as_plain(run_settings(begun, dataset, scored=True))
        digests = {split: dataset.split(split).digest() for split in FIELDS}
        content = {
            'format_version': FORMAT_VERSION,
            'code': code,
            'training': settings,
            'test': [digests['test'], as_plain(cfg.to_dict()['test_evaluator'])],
        }
        if earlier and not changed_settings(earlier['training'], settings):
            if not differences(earlier['test'], content['test']):
                content |= {field: earlier[field] for field in FIELDS.values() if field in earlier}
        elif (progress := earlier_run(begun)) is not None:
            check_settings(progress, settings, folder)
        store = StageStore(self.work_dir / '.stages', stage_keys(begun, settings))
        return Run(cfg, store, content, digests, _score_names(cfg, dataset), outdated)

    def _dataset(self, cfg: Config) -> SceneGraphDataset:
        key = json.dumps(dataset_source(cfg), sort_keys=True, default=str)
        if key not in self._datasets:
            self._datasets[key] = build_dataset(cfg)
        return self._datasets[key]


def _score_names(cfg: Config, dataset: SceneGraphDataset) -> list[str] | None:
    """Return the keys that the test's metrics give; None if one of those is the user's own."""
    names = ['mAP'] * (cfg.model.task == 'sgdet')
    for metric in as_list(cfg.to_dict()['test_evaluator']):
        if (kind := metric.pop('type')) == 'SceneGraphMetric':
            names += Scorer(dataset.split('train').vocabulary, **metric).summarize([])
        elif kind == 'DetectionMetric':
            names.append('mAP')
        else:
            return None
    return names
