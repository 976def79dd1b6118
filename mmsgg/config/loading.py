"""Stacking a config: its presets, then its other bases and itself, and last the command line."""

import difflib
import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from mmengine import Config
from mmengine.utils import import_modules_from_strings

from mmsgg.utils import InputError
from mmsgg.utils.hub import PRETRAINED, PRETRAINED_NAME, is_pretrained
from mmsgg.utils.options import nearest

from .files import CONFIGS, PRESETS, ConfigFile, find_config, read_chain
from .keys import EARLY_STAGES, KEYS, MODEL_PLACES, check_keys
from .trees import MISSING, Tree, get_at, leaves, merged, nested, plain, remove_at

__all__ = ['CONFIGS', 'complete', 'load_config']

# The parts that each flag names. What else its file holds is only a default.
SWAPPED = {'dataset': ('dataset',), 'detector': ('detector', 'features')}
# What only some detectors' files hold, and so must leave with them.
OF_A_DETECTOR = (
    'detector_for',
    'detector_stages',
    'recipe',
    'recipe_cases',
    'overlapping_statistics',
)
# Where a schedule has no bounds.
UNBOUNDED = {'min_iters': 1, 'max_iters': None}


def load_config(
    path: str | Path,
    task: str | None = None,
    dataset: str | None = None,
    data_root: str | None = None,
    detector: str | None = None,
    options: dict[str, Any] | None = None,
) -> Config:
    """Read a config and apply what the tools' flags of the same names do.

    Args:
        path: A file; else the end of a shipped config's path, such as ``motif_vg.py``.
        dataset: A name in ``configs/_base_/datasets`` or a path. That file takes the place of the
            inherited one, and what the config sets itself stays.
        detector: Likewise, for ``configs/_base_/detectors``.
        options: Dotted keys with their new values. They win over everything, in every stage.
    """
    chain = read_chain(path := find_config(path))
    swaps = {kind: name for kind, name in (('dataset', dataset), ('detector', detector)) if name}
    given: Tree = {}
    flags = {'model.task': task, 'dataset.data_root': data_root}
    for key, value in [*((k, v) for k, v in flags.items() if v), *(options or {}).items()]:
        given = merged(given, nested(key.split('.'), value))
    tree, own = _stack(chain, swaps)
    model = merged(tree.get('model', {}), given.get('model', {}))
    if stand_in := tree.get('detector_for', {}).get(model.get('task')):
        tree, own = _stack(chain, swaps := swaps | {'detector': stand_in})
    if cases := _cases_for(model, tree):
        tree, own = _stack(chain, swaps, cases)
    tree.pop('recipe_cases', None)
    given = _into_stages(given, tree)
    tree = _apply(tree, given, 'the command line')
    _lift_bounds(tree, own, given)
    tree['given_options'] = ['.'.join(path) for path, _ in leaves(given)]
    return complete(Config(tree, filename=path))


def complete(cfg: Config) -> Config:
    """Check the keys of a config, however it was read, and put its stages in order."""
    tree = cfg.to_dict()
    if any(key not in KEYS for key in tree) and cfg.filename:
        variables = set().union(*(file.variables() for file in read_chain(Path(cfg.filename))))
        given = {option.partition('.')[0] for option in tree.get('given_options', ())}
        tree = {key: tree[key] for key in tree if key in KEYS or key not in variables - given}
    check_keys(tree, KEYS, tree)
    if missing := [key for key in ('model', 'dataset', 'stages') if key not in tree]:
        raise InputError(
            f'The config {cfg.filename} has no {missing[0]}. Inherit from a whole config, such as '
            "mmsgg::lite/lite_vg.py. A stage's own config.py is for mmengine's Runner."
        )
    if _cases_for(tree['model'], tree):
        raise InputError(
            f'The recipe of {cfg.filename} has other values for this head, which only '
            'mmsgg.config.load_config applies. Read the file with that, not with Config.fromfile.'
        )
    if tree.get('load_from') == PRETRAINED_NAME:
        tree['load_from'] = str(PRETRAINED)
    # The shipped model holds no trained detector, so it takes the place of no stage.
    supplied = {key for key, value in tree.items() if value and not is_pretrained(value)}
    stages: Tree = {}
    early = [name for key in EARLY_STAGES for name in tree.get(key, {})]
    # The last stage is what the config is for; given weights are then its start.
    last = [*early, *(name for name in tree['stages'] if name not in early)][-1:]
    for key, replacements in EARLY_STAGES.items():
        for name, stage in tree.pop(key, {}).items():
            reason = next((option for option in replacements if option in supplied), None)
            if name in last or not reason:
                stages[name] = stage
            elif any(o.startswith(f'stages.{name}.') for o in tree.get('given_options', ())):
                raise InputError(f'Nothing reads stages.{name}, because {reason} skips that stage.')
            else:
                tree['stages'].pop(name, None)
    tree['stages'] = {k: v for k, v in merged(stages, tree['stages']).items() if v is not None}
    if not tree['stages']:
        raise InputError(f'The config {cfg.filename} has no stage left to run.')
    if not tree.get('work_dir'):
        tree['work_dir'] = str(Path('work_dirs', Path(cfg.filename or 'run').stem))
    if imports := tree.get('custom_imports'):
        try:
            import_modules_from_strings(**imports)
        except ImportError as error:
            raise InputError(f'{cfg.filename}: custom_imports fails: {error}.') from None
    return Config(tree, filename=cfg.filename)


def _cases_for(model: Tree, tree: Tree) -> list[Tree]:
    """Return the values of those ``recipe_cases`` that name the model's head."""
    head = get_at(model, ['relation_head', 'type'])
    return [
        {key: value for key, value in case.items() if key != 'heads'}
        for case in tree.get('recipe_cases') or ()
        if head in case['heads']
    ]


def _stack(
    chain: Sequence[ConfigFile], swaps: dict[str, str], cases: Sequence[Tree] = ()
) -> tuple[Tree, Tree]:
    """Return the config, and all that its files other than the presets set.

    ``cases`` win over the presets, but not over those other files.
    """
    tree: Tree = {}
    for file in chain:
        if file.is_preset:
            tree = _with_preset(tree, file.values)
    unswapped = tree
    for kind, name in swaps.items():
        tree = _with_preset(tree, _stack(read_chain(_preset_file(kind, name)), {})[0])
    for case in cases:
        tree = merged(tree, case)
    # A recipe's word vectors replace the dataset's, so that `word_vectors.path` reaches them.
    if get_at(tree, ['model_defaults', 'word_vectors', 'type']) is not MISSING:
        tree = tree | {'word_vectors': tree['model_defaults']['word_vectors']}
        tree['model_defaults'] = plain(tree['model_defaults'], without=['word_vectors'])
    swapped, own = [key for kind in swaps for key in SWAPPED[kind]], Tree()
    for file in chain:
        if not file.is_preset:
            tree, values = file.run(tree)
            for key in filter(values.__contains__, swapped):
                _drop_misfits(values, key, unswapped.get(key, {}), tree.get(key, {}), file.path)
            tree, own = _apply(tree, values, str(file.path)), merged(own, values)
    return tree, own


def _with_preset(tree: Tree, preset: Tree) -> Tree:
    """A preset replaces its keys whole, except that debiasing methods add up."""
    stale = OF_A_DETECTOR if 'detector' in preset else ()
    added: Tree = {key: preset[key] for key in ('debiasing', 'label_stages') if key in preset}
    kept = {key: value for key, value in tree.items() if key not in stale}
    return merged(kept | {key: preset[key] for key in preset if key not in added}, added)


def _drop_misfits(values: Tree, key: str, replaced: Tree, part: Tree, path: Path) -> None:
    """Leave out, and name, the options of ``values[key]`` that were for the replaced part."""
    own = values[key]
    if own.get('type', part.get('type')) != part.get('type'):
        misfits: list[tuple[str, ...]] = [(key,)]
    else:
        own.pop('_delete_', None)
        misfits = []
        if any(get_at(part, option) is MISSING for option, _ in leaves(own)):
            from .checks import unknown_options

            new, old = (dict(unknown_options(merged(one, own), (key,))) for one in (part, replaced))
            # One that neither part takes is a typo, and stays to be refused.
            misfits = [found for found in new if found not in old]
    for misfit in misfits:
        remove_at(values, misfit)
        cause = f'a flag makes {key} a {part.get("type")}'
        logging.getLogger('mmsgg').warning(f'{path}: {".".join(misfit)} is left out: {cause}.')


def _apply(tree: Tree, values: Tree, source: str) -> Tree:
    """Merge ``values`` in, so that nothing that was set before them wins over them."""
    known = [name for key in (*EARLY_STAGES, 'stages') for name in tree.get(key, {})]
    for name, stage in (values.get('stages') or {}).items():
        if name in known or not isinstance(stage, dict) or 'type' in stage:
            continue
        # A file may add a stage; but one that is named almost like another is a typo.
        if source == 'the command line' or difflib.get_close_matches(name, known, cutoff=0.8):
            raise InputError(
                f'{source}: there is no stage {name}.{nearest(name, known)} To add a stage, set '
                f'stages.{name}.type=TrainStage.'
            )
    tree, order = merged(tree, {}), list(MODEL_PLACES)
    for (key, *rest), _ in leaves({key: values[key] for key in order if key in values}):
        place = [*MODEL_PLACES[key], *rest]
        for stronger in order[order.index(key) + 1 :]:
            if place and not MODEL_PLACES[stronger]:
                remove_at(tree, [stronger, *place])
    return merged(tree, values)


def _into_stages(given: Tree, tree: Tree) -> Tree:
    """Move the options of a part that only some stages have, such as a pseudo-labeller, there."""
    stages = {k: v for key in (*EARLY_STAGES, 'stages') for k, v in tree.get(key, {}).items()}
    result: Tree = {}
    for path, value in leaves(given):
        places = [path]
        # The first part of the path that the config itself lacks.
        lacking = (
            path[:k] for k in range(1, len(path)) if get_at(tree, path[:k]) in (MISSING, None)
        )
        if (part := next(lacking, None)) and get_at(given, [*part, 'type']) is MISSING:
            owners = [
                name for name, stage in stages.items() if get_at(stage, path[:-1]) is not MISSING
            ]
            places = [('stages', name, *path) for name in owners] or places
        for place in places:
            if place == path or get_at(given, place) is MISSING:
                result = merged(result, nested(place, value))
    return result


def _lift_bounds(tree: Tree, own: Tree, given: Tree) -> None:
    """Let a number of epochs that the user has set hold, unless they have set a bound too."""
    asked = merged(own, given)
    scopes = [[key, name] for key in (*EARLY_STAGES, 'stages') for name in asked.get(key) or {}]
    for scope in ([], *scopes):
        if get_at(asked, [*scope, 'train_cfg', 'epochs']) is MISSING:
            continue
        for bound, value in UNBOUNDED.items():
            if all(get_at(asked, [*at, 'train_cfg', bound]) is MISSING for at in (scope, [])):
                get_at(tree, [*scope, 'train_cfg'])[bound] = value
                if get_at(given, [*scope, 'train_cfg', 'epochs']) is not MISSING:
                    get_at(given, [*scope, 'train_cfg'])[bound] = value


def _preset_file(kind: str, name: str) -> Path:
    folder = PRESETS / f'{kind}s'
    for path in (folder / f'{name}.py', Path(name)):
        if path.is_file():
            return path
    known = ', '.join(sorted(path.stem for path in folder.glob('*.py')))
    raise InputError(f'There is no {kind} {name!r}. Give a config file or one of: {known}.')
