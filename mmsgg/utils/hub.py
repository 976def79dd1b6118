"""Files of pretrained models: from a folder, or from the Hugging Face hub at a fixed revision."""

import os
from pathlib import Path
from typing import Any

from .errors import InputError

# The open-vocabulary model that ships with mmsgg.
PRETRAINED = Path(__file__).resolve().parents[1] / 'weights' / 'openvocab.safetensors'
# What stands for that file in `load_from`, and as the checkpoint of tools/test.py.
PRETRAINED_NAME = 'mmsgg::openvocab'
# The commits of the default models, so that a change on the hub changes no result.
REVISIONS = {
    'facebook/detr-resnet-50': '1d5f47bd3bdd2c4bbfa585418ffe6da5028b4c0b',
    'facebook/dinov2-small': 'ed25f3a31f01632728cabb09d1542f84ab7b0056',
    'google/owlvit-base-patch32': 'cbc355fb364588351c5d51c7f74465e8e7ec6f72',
    'sentence-transformers/all-MiniLM-L6-v2': '1110a243fdf4706b3f48f1d95db1a4f5529b4d41',
    'timm/resnet50.a1_in1k': '767268603ca0cb0bfe326fa87277f19c419566ef',
}


def is_pretrained(load_from: object) -> bool:
    """Tell whether a config's ``load_from`` is the shipped model, which has no trained detector."""
    return load_from == str(PRETRAINED)


def model_file(source: str, name: str) -> str:
    """Return the local path of file ``name`` in ``source``.

    Args:
        source: A folder, or a Hugging Face model as ``owner/name`` or ``owner/name@revision``.
    """
    if folder := _local_folder(source):
        if not (path := folder / name).is_file():
            raise InputError(f'The folder {folder} has no {name}.')
        return str(path)

    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    model, revision = _hub_name(source)
    # Asking the hub again would need a network, and could change the weights between two runs.
    try:
        cached = try_to_load_from_cache(model, name, revision=revision)
        return (
            cached if isinstance(cached, str) else hf_hub_download(model, name, revision=revision)
        )
    except Exception as error:  # the hub client raises its HTTP library's errors too
        raise _unavailable(f'{name} of {source}', source, error) from None


def load_pretrained(kind: Any, source: str, **options: Any) -> Any:
    """Return ``kind.from_pretrained(source)`` of transformers, without running a model's own code.

    The hub is asked only if the files are not on this machine yet.
    """
    from transformers.utils import logging

    logging.disable_progress_bar()
    folder, (model, revision) = _local_folder(source), _hub_name(source)
    options |= dict(trust_remote_code=False, revision=revision)
    for local in (True,) if folder else (True, False):
        try:
            loaded = kind.from_pretrained(folder or model, local_files_only=local, **options)
            # Without its files, transformers builds a tokenizer that has only special tokens.
            tokenizer = getattr(loaded, 'tokenizer', None)
            if tokenizer is not None and len(tokenizer) <= len(tokenizer.all_special_ids):
                raise OSError('its tokenizer is missing')
            return loaded
        except ImportError as error:
            raise InputError(f'{source} needs another library: {str(error).strip()}') from None
        except Exception as error:  # the hub client raises its HTTP library's errors too
            fault = error
    if folder:
        raise InputError(f'The folder {folder} holds no model that fits: {fault}')
    raise _unavailable(source, source, fault)


def _local_folder(source: str) -> Path | None:
    places = Path(source), Path(os.environ.get('MMSGG_MODELS', ''), source.partition('@')[0])
    return next(filter(Path.is_dir, places), None)


def _hub_name(source: str) -> tuple[str, str | None]:
    model, _, named = source.partition('@')
    return model, named or REVISIONS.get(model)


def _unavailable(what: str, source: str, error: Exception) -> InputError:
    model, revision = _hub_name(source)
    cause = str(error).partition('\n')[0]
    return InputError(
        f'Could not download {what} from huggingface.co: {cause}\n'
        'Without a network, run this on a machine that has one, copy the folder models here, and '
        'set MMSGG_MODELS=models:\n'
        f'    hf download {model} --revision {revision or "main"} --local-dir models/{model}'
    )
