from pathlib import Path
from typing import Any

from mmengine import Config

from mmsgg.config import model_config
from mmsgg.datasets import SceneGraphDataset
from mmsgg.models.builder import accepts
from mmsgg.models.layers.relation_encoder import ENCODER_DIM
from mmsgg.registry import MODELS, TASK_UTILS
from mmsgg.utils import InputError

from ..hooks.checkpoints import BEST
from .train import TrainStage


@TASK_UTILS.register_module()
class EncoderStage(TrainStage):
    """Pretrains the head's relational encoder by ``cfg.pretraining``, and hands over the last one.

    It neither validates nor tests. ``cfg.images`` names a folder to use in place of the dataset.
    """

    options, scored = ('pretraining', 'images'), False

    def configure(self, cfg: Config) -> None:
        """Replace the model by the pretraining of its encoder, without validation."""
        model = model_config(cfg)
        head, kind = model['relation_head'], MODELS.get(model['detector']['type'])
        if not accepts(head, 'encoder_dim'):
            raise InputError(f'{head["type"]} has no relational encoder to pretrain.')
        cfg.model = dict(
            cfg.pretraining,
            type='EncoderPretraining',
            task='sgdet' if 'sgdet' in getattr(kind, 'tasks', ()) else 'predcls',
            detector=cfg.model.get('detector', {}),
            encoder_dim=head.get('encoder_dim', ENCODER_DIM),
        )
        for split in ('val', 'test'):
            cfg.update({f'{split}_{key}': None for key in ('dataloader', 'cfg', 'evaluator')})

    def run(self, cfg: Config, dataset: SceneGraphDataset) -> None:
        """Pretrain; images without boxes need a trained detector."""
        folder = cfg.get('images')
        bare = folder or not dataset.split('train').vocabulary.classes
        if bare and not (cfg.model.task == 'sgdet' and cfg.get('detector_from')):
            raise InputError(
                f'The images in {folder or dataset.root} have no boxes, so they need a trained '
                'detector that finds some: --detector detr --cfg-options detector_from=FILE.'
            )
        self.train(cfg)

    def hand_over(self, folder: Path) -> dict[str, Any]:
        """Set ``encoder_from``."""
        return {'encoder_from': str(folder / BEST)}
