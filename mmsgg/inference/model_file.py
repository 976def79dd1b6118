"""Finding a model file, and building its model for a task and a vocabulary."""

import re
from pathlib import Path

from mmsgg.io.checkpoint import Checkpoint, misfits
from mmsgg.io.safe_config import trusted
from mmsgg.models import SceneGraphModel
from mmsgg.models.layers.name_vectors import with_own_names
from mmsgg.registry import MODELS
from mmsgg.structures import Statistics, Vocabulary
from mmsgg.utils import InputError
from mmsgg.utils.hub import PRETRAINED, model_file

NEEDS = {
    'sgdet': 'cannot detect objects, so it needs boxes (tools/predict.py takes --boxes). A model '
    'trained with --task sgdet --detector owlvit finds its own.',
    'sgcls': 'cannot label objects, so it needs their labels as well as their boxes.',
    'predcls': 'does not fit the parts that its own config names.',
}


class ModelFile:
    """A ``model.safetensors`` with a relation head, whose config is known to run no code.

    Args:
        model: The file, a folder that holds it, or a Hugging Face model; None for the shipped one.
    """

    def __init__(self, model: str | Path | None) -> None:
        self.path = name = str(PRETRAINED if model is None else model)
        on_hub = re.fullmatch(r'\w[\w.-]*/[\w.-]+(@[\w.-]+)?', name) and '.safetensors' not in name
        if Path(name).is_dir() or (on_hub and not Path(Path(name).parts[0]).exists()):
            self.path = model_file(name, 'model.safetensors')
        self.saved = Checkpoint.read(self.path)
        if 'relation_head' not in self.saved.config:
            raise InputError(f'{self.path} holds a detector or an encoder, but no relation head.')
        self.config = trusted(self.saved.config, self.path)
        self.is_open = getattr(MODELS.get(self.config['type']), 'open_vocabulary', False)

    def build(self, task: str, vocabulary: Vocabulary) -> SceneGraphModel:
        """Return the model for ``task``, which need not be the one that it was trained for.

        Only an open-vocabulary model takes another ``vocabulary`` than its own.
        """
        saved = self.saved
        counts = (
            saved.statistics if vocabulary == saved.vocabulary else Statistics.empty(vocabulary)
        )
        able = task in getattr(MODELS.get(self.config['detector']['type']), 'tasks', ())
        # A head that never learned to label objects can take the labels of its detector.
        for changes in ({}, {'refine_labels': False}) if able else ():
            config = self.config | dict(changes, task=task, pseudo_labeller=None)
            try:
                model = MODELS.build(
                    config, default_args=dict(vocabulary=vocabulary, statistics=counts)
                )
            except ImportError:
                raise
            except Exception as error:  # the config is the file's, and so is any fault in it
                raise InputError(
                    f'{self.path} holds a config that builds no model: {error}'
                ) from None
            own, weights = (
                model.state_dict(),
                with_own_names(model, saved.weights, saved.vocabulary),
            )
            weights = {key: value for key, value in weights.items() if key in own}
            if not misfits(own, weights) and (not changes or 'logits' in model.detector.channels):
                model.load_state_dict(weights, assign=True)
                return model
        raise InputError(f'{self.path} {NEEDS[task]}')
