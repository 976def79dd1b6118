"""What follows each step of training, whichever loop runs it."""

import math
from typing import Any

from mmengine.dist import all_reduce, broadcast
from mmengine.hooks import Hook

from mmsgg.registry import HOOKS
from mmsgg.utils import InputError

from ..runners import model_of

# Steps in which a run must meet an annotated pair.
PATIENCE = 20


@HOOKS.register_module()
class TrainingStepHook(Hook):
    """Updates the model's state after each optimiser step, and stops a run that cannot learn."""

    # After RuntimeInfoHook, which has read the loss from the device.
    priority = 'HIGH'

    def before_train(self, runner: Any) -> None:
        """Note whether the run is resumed."""
        self.resumed = runner.iter > 0

    def after_train_iter(
        self, runner: Any, batch_idx: int, data_batch: Any = None, outputs: Any = None
    ) -> None:
        """Update the debiasers; refuse a loss that is not finite, or a start without relations."""
        model = model_of(runner)
        if runner.optim_wrapper.should_update():  # not within an accumulation of gradients
            model.after_step()
        if not math.isfinite(runner.message_hub.get_scalar('train/loss').current()):
            image_ids = [sample.img_id for sample in data_batch['data_samples']]
            raise InputError(
                f'The loss is not finite at step {runner.iter + 1} of {runner.work_dir}, on the '
                f'images {image_ids}. Check their boxes, or lower the learning rate.'
            )
        if runner.iter + 1 == PATIENCE and not self.resumed and hasattr(model, 'positives'):
            all_reduce(total := model.positives.clone())
            if not total:
                raise InputError(
                    f'The first {PATIENCE} steps of {runner.work_dir} had no annotated pair, so '
                    'the head would learn only background. In SGDet, the detector must find both '
                    'boxes of a relation with their classes: check its mAP. Else, check '
                    'model.pair_sampler.'
                )

    def before_val(self, runner: Any) -> None:
        """Give all ranks the first one's buffers."""
        # Batch norm statistics drift apart over ranks; all must score the model that is saved.
        for buffer in runner.model.buffers():
            broadcast(buffer)

    after_unvalidated_round = before_val
