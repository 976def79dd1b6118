"""Finding, before any training, the options that no part of a config takes."""

from collections.abc import Iterator
from typing import Any

from mmengine import Config
from mmengine import registry as root
from mmengine.runner import LogProcessor
from torch.utils.data import DataLoader

from mmsgg import registry
from mmsgg.models.detectors import Detector
from mmsgg.models.relation_heads import RelationHead
from mmsgg.utils import InputError
from mmsgg.utils.options import nearest, option_names, takes_any_option

from .keys import MODEL_PLACES, check_keys
from .trees import MISSING, Tree, get_at

Path = tuple[str, ...]
REGISTRIES = [one for one in vars(registry).values() if isinstance(one, root.Registry)]
# Options that mmengine or mmsgg take out of a part's config before they build it.
TAKEN_OUT = {
    'detector': Detector.MODEL_OPTIONS,
    'dataset': ('labelled_share', 'hidden_share', 'seed', 'splits_by_position'),
    'optim_wrapper': ('paramwise_cfg', 'constructor', 'decay_images', 'by_module'),
    'param_scheduler': ('convert_to_iter_based', 'epoch_length'),
    'default_hooks': ('priority',),
    'custom_hooks': ('priority',),
}
# The keys of the sections that name no type.
LOADER_KEYS = (*option_names(DataLoader), 'num_batch_per_epoch', 'disable_subprocess_warning')
SECTIONS = {
    **{f'{split}_dataloader': LOADER_KEYS for split in ('train', 'val', 'test')},
    'randomness': ('seed', 'diff_rank_seed', 'deterministic'),
    'auto_scale_lr': ('enable', 'base_batch_size'),
    'env_cfg': ('cudnn_benchmark', 'mp_cfg', 'dist_cfg', 'resource_limit'),
    'log_processor': ('type', *option_names(LogProcessor)),
}
# These hold another library's config, or arguments that are not parts.
OPAQUE = ('net', 'meta', 'init_cfg', 'collate_fn', 'worker_init_fn', 'paramwise_cfg', 'init_kwargs')


def check_compiled(compiled: Config) -> None:
    """Refuse a type that is not registered, and an option that its part does not take."""
    tree = compiled.to_dict()
    for section, known in SECTIONS.items():
        check_keys(tree.get(section) or {}, known, {}, f'{section}.')
    named = {
        'default_hooks': tree['default_hooks'],
        'model.debiasers': tree['model'].get('debiasers'),
    }
    for prefix, parts in named.items():
        typed = [name for name, part in (parts or {}).items() if not part or 'type' in part]
        check_keys(parts or {}, typed, {}, f'{prefix}.')
    for key, part in tree['model'].items():
        if isinstance(part, dict) and 'type' not in part and key not in ('debiasers', *OPAQUE):
            if key in option_names(registry.MODELS.get(tree['model']['type'])):
                raise InputError(
                    f'model.{key} has no type in the stage {tree.get("stage")}. Give it one; or, '
                    f'if it is that of another stage, set stages.<name>.model.{key}.'
                )
            check_keys({key: part}, [k for k in tree['model'] if k != key], {}, 'model.')
    check_parts(tree)


def check_parts(tree: Tree) -> None:
    """Refuse the first unknown type or option among the parts in ``tree``."""
    for path, cause in unknown_options(tree):
        raise InputError(f'Nothing reads the config key {".".join(path)}: {cause}')


def check_defaults(cfg: Config, models: list[Tree]) -> None:
    """Refuse a default that no head takes, and a given option that reaches none of ``models``."""
    heads = [kind for kind in registry.MODELS.module_dict.values() if _is_head(kind)]
    known = {name for head in heads for name in option_names(head)}
    check_keys(cfg.to_dict().get('head_defaults', {}), known, {}, 'head_defaults.')
    for option in cfg.get('given_options', ()):
        key, *rest = option.split('.')
        if key not in ('features', 'word_vectors') or not any(key in model for model in models):
            continue
        value = get_at(cfg.to_dict(), [key, *rest])
        found = [get_at(model, [*MODEL_PLACES[key], *rest]) for model in models]
        if value is not MISSING and not isinstance(value, dict) and value not in found:
            raise InputError(f'Nothing reads {option}, because the model has {key} of its own.')


def unknown_options(value: Any, path: Path = ()) -> Iterator[tuple[Path, str]]:
    """Yield the path of each unknown type or option at any depth, with the cause."""
    if isinstance(value, list | tuple):
        for index, one in enumerate(value):
            yield from unknown_options(one, (*path, str(index)))
    if not isinstance(value, dict):
        return
    if isinstance(name := value.get('type'), str):
        if (kind := _find(name, value.get('_scope_'))) is None:
            names = {own for one in REGISTRIES for r in (one, one.parent) for own in r.module_dict}
            yield (*path, 'type'), f'no part is registered as {name!r}.{nearest(name, names)}'
        elif not takes_any_option(kind):
            known = [*option_names(kind), *(o for key in path for o in TAKEN_OUT.get(key, ()))]
            for option in (key for key in value if key not in (*known, 'type', '_scope_')):
                yield (*path, option), f'{name} has no option {option!r}.{nearest(option, known)}'
    for key, part in value.items():
        if key not in OPAQUE:
            yield from unknown_options(part, (*path, key))


def _find(name: str, scope: str | None) -> Any:
    name = f'{scope}.{name}' if scope and '.' not in name else name
    return next(filter(None, (one.get(name) for one in REGISTRIES)), None)


def _is_head(kind: Any) -> bool:
    return isinstance(kind, type) and issubclass(kind, RelationHead)
