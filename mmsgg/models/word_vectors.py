"""Starting values for the trainable embeddings of class names."""

import itertools
from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import torch
from safetensors import safe_open
from torch import Tensor
from torch.nn import functional as F

from mmsgg.registry import TASK_UTILS
from mmsgg.utils import InputError
from mmsgg.utils.hub import load_pretrained, model_file

MINILM = 'sentence-transformers/all-MiniLM-L6-v2'
GLOVE_URL = 'https://nlp.stanford.edu/data/glove.6B.zip'


class WordVectors(ABC):
    """A source of initial word vectors. It is read once, so a saved model does not need it."""

    def __init__(self, dim: int) -> None:
        self.dim = dim

    def check(self) -> None:  # noqa: B027
        """Raise ``InputError`` if a file that the user must supply is missing."""

    @abstractmethod
    def __call__(self, names: Sequence[str]) -> Tensor:
        """Return (len(names), dim) vectors."""


@TASK_UTILS.register_module()
class LearnedWordVectors(WordVectors):
    """No prior knowledge: the embeddings start from N(0, 1)."""

    def __call__(self, names: Sequence[str]) -> Tensor:
        return torch.randn(len(names), self.dim)


@TASK_UTILS.register_module()
class HubWordVectors(WordVectors):
    """The mean input embedding of a name's word pieces in a BERT-like text model.

    The vectors are reduced to their ``dim`` principal components, at unit variance overall.

    Args:
        source: A Hugging Face model, or a folder with its model.safetensors and tokenizer.json.
    """

    def __init__(self, dim: int, source: str = MINILM) -> None:
        super().__init__(dim)
        self.source = source

    def __call__(self, names: Sequence[str]) -> Tensor:
        from tokenizers import Tokenizer

        tokenizer = Tokenizer.from_file(model_file(self.source, 'tokenizer.json'))
        tokenizer.no_padding()
        with safe_open(model_file(self.source, 'model.safetensors'), 'pt') as file:
            keys = [key for key in list(file.keys()) if key.endswith('word_embeddings.weight')]
            if not keys:
                raise InputError(f'{self.source} is not BERT-like: it has no word_embeddings.')
            table = file.get_tensor(keys[0]).float()
        pieces = (
            tokenizer.encode(n.replace('_', ' '), add_special_tokens=False).ids for n in names
        )
        vectors = torch.stack([table[ids].sum(0) / max(len(ids), 1) for ids in pieces])
        basis, spread, _ = torch.linalg.svd(vectors - vectors.mean(0), full_matrices=False)
        reduced = (basis * spread)[:, : self.dim]
        # The noise parts names that the tokenizer cannot tell apart, such as foreign scripts.
        result = 0.1 * torch.randn(len(names), self.dim)
        result[:, : reduced.size(1)] += reduced / reduced.square().mean().sqrt().clamp(min=1e-4)
        return result


@TASK_UTILS.register_module()
class SentenceVectors(WordVectors):
    """A sentence encoder's mean-pooled vector of each name, at unit variance.

    A name's vector does not depend on the other names, as an open vocabulary needs.

    Args:
        dim: The encoder's width.
        source: A Hugging Face model, or a folder with one.
    """

    def __init__(self, dim: int = 384, source: str = MINILM) -> None:
        super().__init__(dim)
        self.source = source

    @torch.no_grad()
    def __call__(self, names: Sequence[str]) -> Tensor:
        tokenizer, encoder = _sentence_encoder(self.source)
        if (width := encoder.config.hidden_size) != self.dim:
            raise InputError(f'{self.source} needs word_vectors.dim={width}, not {self.dim}.')
        vectors = []
        for group in itertools.batched(names, 256, strict=False):
            rows = tokenizer.encode_batch(list(group))
            ids, mask = (
                torch.tensor([getattr(row, key) for row in rows])
                for key in ('ids', 'attention_mask')
            )
            vectors.append((encoder(ids, mask).last_hidden_state * mask[..., None]).sum(1))
        return F.normalize(torch.cat(vectors)) * self.dim**0.5


@TASK_UTILS.register_module()
class GloveWordVectors(WordVectors):
    """GloVe from a text file. An unknown name takes its longest word, failing that N(0, 1).

    Args:
        path: The file, or the folder that holds ``glove.6B.<dim>d.txt``.
    """

    def __init__(self, dim: int, path: str = 'data') -> None:
        super().__init__(dim)
        self.published_name, given = f'glove.6B.{dim}d.txt', Path(path).expanduser()
        is_folder = given.is_dir() or not (given.suffix == '.txt' or given.exists())
        self.path = given / self.published_name if is_folder else given

    def check(self) -> None:
        """Raise ``InputError`` if the file is missing."""
        if not self.path.is_file():
            raise InputError(
                f'The word vectors {self.path} are missing. Unpack {self.published_name} there '
                f'from {GLOVE_URL}, or name its place with --cfg-options word_vectors.path=PATH.'
            )

    def __call__(self, names: Sequence[str]) -> Tensor:
        self.check()
        spellings = [(name.lower(), max(name.lower().split(), key=len)) for name in names]
        found = self._read({word for words in spellings for word in words})
        if not found:
            raise InputError(
                f'{self.path} has a vector for none of the names {", ".join(names[:3])} and so on.'
            )
        vectors = torch.randn(len(names), self.dim)
        for row, (whole, longest) in enumerate(spellings):
            vectors[row] = found.get(whole, found.get(longest, vectors[row]))
        return vectors

    def _read(self, wanted: set[str]) -> dict[str, Tensor]:
        found = {}
        with self.path.open(encoding='utf-8-sig', errors='replace') as file:
            for number, line in enumerate(file, 1):
                word, _, rest = line.partition(' ')
                if word not in wanted:
                    continue
                try:
                    vector = torch.tensor([float(value) for value in rest.split()])
                    if len(vector) != self.dim or not vector.isfinite().all():
                        raise ValueError(f'expected {self.dim} finite numbers, found {len(vector)}')
                except ValueError as error:
                    raise InputError(f'{self.path}, line {number} ({word!r}): {error}.') from None
                found[word] = vector
        return found


@cache
def _sentence_encoder(source: str) -> tuple[Any, Any]:
    from tokenizers import Tokenizer
    from transformers import AutoModel

    tokenizer = Tokenizer.from_file(model_file(source, 'tokenizer.json'))
    tokenizer.enable_padding()
    tokenizer.enable_truncation(32)
    with torch.random.fork_rng([]):  # a run must not depend on whether this was loaded before
        return tokenizer, load_pretrained(AutoModel, source, use_safetensors=True)
