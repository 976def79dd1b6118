"""The top-level keys of a config, and the error for one that nothing reads."""

from collections.abc import Iterable, Sequence

from mmsgg.utils import InputError
from mmsgg.utils.options import nearest

from .trees import Tree, leaves

# What mmengine's Runner reads.
RUNNER_KEYS = (
    *(f'{split}_{key}' for split in ('train', 'val', 'test') for key in ('dataloader', 'cfg')),
    *('model', 'val_evaluator', 'test_evaluator', 'optim_wrapper', 'param_scheduler'),
    *('auto_scale_lr', 'default_hooks', 'custom_hooks', 'custom_imports', 'default_scope'),
    *('work_dir', 'load_from', 'resume', 'launcher', 'env_cfg', 'randomness', 'experiment_name'),
    *('log_processor', 'log_level', 'visualizer', 'model_wrapper_cfg', 'find_unused_parameters'),
    *('sync_bn', 'compile', 'activation_checkpointing', 'efficient_conv_bn_eval'),
)
# Where each key goes in the whole model. A later one wins over an earlier one.
MODEL_PLACES: dict[str, tuple[str, ...]] = {
    'detector': ('detector',),
    'features': ('features',),
    'word_vectors': ('word_vectors',),
    'head_defaults': ('relation_head',),
    'model_defaults': (),
    'debiasing': (),
    'model': (),
}
# What a stage may set too.
STAGE_KEYS = (
    *RUNNER_KEYS,
    *MODEL_PLACES,
    *('train_pipeline', 'test_pipeline', 'unlabelled'),
    *('detector_from', 'encoder_from', 'train_relations', 'overlapping_statistics'),
)
# The keys that hold stages, in the order in which they run, and the options that replace each.
EARLY_STAGES = {
    'detector_stages': ('detector_from', 'encoder_from', 'load_from'),
    'encoder_stages': ('encoder_from', 'load_from'),
    'label_stages': ('train_relations',),
}
KEYS = (
    *STAGE_KEYS,
    *EARLY_STAGES,
    *('dataset', 'labelled_share', 'hidden_share', 'splits_by_position', 'cache_dir', 'device'),
    *('stages', 'detector_for', 'recipe', 'recipe_cases', 'runner_type', 'given_options'),
)


def check_keys(tree: Tree, known: Iterable[str], whole: Tree, prefix: str = '') -> None:
    """Refuse a key of ``tree`` that is not ``known``; the hint may be any key of ``whole``."""
    known = list(known)
    for key in (key for key in tree if key not in known):
        path = next(leaves({key: tree[key]}))[0]
        hint = _same_ending(path, whole) or nearest(key, known).replace('mean ', f'mean {prefix}')
        raise InputError(f'Nothing reads the config key {prefix}{".".join(path)}.{hint}')


def _same_ending(path: Sequence[str], whole: Tree) -> str:
    own = tuple(path)
    found = [other for other, _ in leaves(whole) if other[-len(own) :] == own != other]
    found.sort(key=len)
    return f' Did you mean {".".join(found[0])}?' if found else ''
