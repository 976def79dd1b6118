from pathlib import Path

from .errors import InputError


def model_file(source: str, name: str) -> str:
    """Return the local path of file ``name`` in ``source``: a folder, or a Hugging Face model."""
    if Path(source).is_dir():
        if not (path := Path(source, name)).is_file():
            raise InputError(f'The folder {source} has no {name}.')
        return str(path)

    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    # Asking the hub again would need a network, and could change the weights between two runs.
    try:
        cached = try_to_load_from_cache(source, name)
        return cached if isinstance(cached, str) else hf_hub_download(source, name)
    except Exception as error:  # the hub client raises its HTTP library's errors too
        raise InputError(
            f'Could not download {name} of {source} from huggingface.co: {error}\n'
            f'Without a network, put the files of that model in a folder and give the folder in '
            f"the config in place of '{source}'."
        ) from None
