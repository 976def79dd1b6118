from pathlib import Path
from typing import Any

from mmengine.hooks import Hook

from mmsgg.registry import HOOKS
from mmsgg.structures.data_sample import graph_of

from ..runners import model_of

PICTURES = 'graphs'


@HOOKS.register_module()
class PictureHook(Hook):
    """Draws predicted graphs during a test, as ``<image id>_graph.png``.

    Args:
        out_dir: By default, ``graphs`` in the work dir.
        limit: How many images each rank draws; None for all.
        show: Open a window as well, for ``wait_time`` seconds (0: until the space bar).
    """

    def __init__(
        self,
        out_dir: str | None = None,
        limit: int | None = 4,
        show: bool = False,
        wait_time: float = 0,
    ) -> None:
        self.out_dir, self.limit, self.show, self.wait_time = out_dir, limit, show, wait_time
        self.drawn = 0

    def after_test_iter(
        self, runner: Any, batch_idx: int, data_batch: Any = None, outputs: Any = None
    ) -> None:
        from mmsgg.visualization.drawing import save_picture

        model = model_of(runner)
        for output in outputs:
            if self.drawn == self.limit or not len(output.pred_instances):
                continue
            sample, graph = output.to_sample(), graph_of(output, 'pred')
            image = sample.load_image() if model.detector.channels else None
            picture = runner.visualizer.draw_graph(
                image, sample.size, graph, model.vocabulary, model.task == 'sgdet'
            )
            save_picture(picture, self._folder(runner), sample.image_id)
            self.drawn += 1
            if self.show:
                runner.visualizer.show(picture, wait_time=self.wait_time)

    def after_test(self, runner: Any) -> None:
        if self.drawn:
            runner.logger.info(f'Drew {self.drawn} predicted graphs in {self._folder(runner)}')

    def _folder(self, runner: Any) -> Path:
        return Path(self.out_dir or Path(runner.work_dir, PICTURES))
