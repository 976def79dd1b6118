"""Files of pretrained models: from a folder, or from the Hugging Face hub at a fixed revision."""

from pathlib import Path

from .errors import InputError

# The commits of the default models, so that a change on the hub changes no result.
REVISIONS = {
    'facebook/detr-resnet-50': '1d5f47bd3bdd2c4bbfa585418ffe6da5028b4c0b',
    'sentence-transformers/all-MiniLM-L6-v2': '1110a243fdf4706b3f48f1d95db1a4f5529b4d41',
    'timm/resnet50.a1_in1k': '767268603ca0cb0bfe326fa87277f19c419566ef',
}


def model_file(source: str, name: str) -> str:
    """Return the local path of file ``name`` in ``source``.

    Args:
        source: A folder, or a Hugging Face model as ``owner/name`` or ``owner/name@revision``.
    """
    if Path(source).is_dir():
        if not (path := Path(source, name)).is_file():
            raise InputError(f'The folder {source} has no {name}.')
        return str(path)

    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    model, _, named = source.partition('@')
    revision = named or REVISIONS.get(model)
    # Asking the hub again would need a network, and could change the weights between two runs.
    try:
        cached = try_to_load_from_cache(model, name, revision=revision)
        return (
            cached if isinstance(cached, str) else hf_hub_download(model, name, revision=revision)
        )
    except Exception as error:  # the hub client raises its HTTP library's errors too
        raise InputError(
            f'Could not download {name} of {source} from huggingface.co: {error}\n'
            f'Without a network, put the files of that model in a folder and give the folder in '
            f"the config in place of '{source}'."
        ) from None
