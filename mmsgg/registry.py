"""The registries of swappable parts, each a child of mmengine's registry of the same name."""

from mmengine import registry as root
from mmengine.registry import Registry


def _child(parent: Registry, *packages: str) -> Registry:
    # Without any location, mmengine would look for a register_all_modules function.
    locations = [f'mmsgg.{package}' for package in packages or ['registry']]
    return Registry(parent.name, parent=parent, scope='mmsgg', locations=locations)


DATASETS = _child(root.DATASETS, 'datasets')
DATA_SAMPLERS = _child(root.DATA_SAMPLERS, 'engine')
FUNCTIONS = _child(root.FUNCTIONS, 'engine')
HOOKS = _child(root.HOOKS, 'engine')
LOOPS = _child(root.LOOPS, 'engine')
METRICS = _child(root.METRICS, 'evaluation.metrics')
# Every torch module: detectors, feature extractors, heads, necks, classifiers, debiasers and more.
MODELS = _child(root.MODELS, 'models')
OPTIM_WRAPPERS = _child(root.OPTIM_WRAPPERS, 'engine')
OPTIM_WRAPPER_CONSTRUCTORS = _child(root.OPTIM_WRAPPER_CONSTRUCTORS, 'engine')
PARAM_SCHEDULERS = _child(root.PARAM_SCHEDULERS, 'engine')
RUNNERS = _child(root.RUNNERS, 'apis.runner')
# Parts without weights: pair samplers, word vectors, relabellers and stages.
TASK_UTILS = _child(root.TASK_UTILS, 'models')
TRANSFORMS = _child(root.TRANSFORMS, 'datasets.transforms')
VISUALIZERS = _child(root.VISUALIZERS, 'visualization.visualizer')

# mmsgg adds nothing to these, but a Runner looks for them in its default scope.
EVALUATOR = _child(root.EVALUATOR)
LOG_PROCESSORS = _child(root.LOG_PROCESSORS)
MODEL_WRAPPERS = _child(root.MODEL_WRAPPERS)
OPTIMIZERS = _child(root.OPTIMIZERS)
VISBACKENDS = _child(root.VISBACKENDS)
