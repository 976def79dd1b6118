import re
from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image
from torch import nn

from mmsgg.apis import run_training
from mmsgg.config import load_config, model_config, stage_config
from mmsgg.engine.carry_over import carry_over
from mmsgg.engine.runners import build_runner
from mmsgg.engine.stages.compiling import compile_stage
from mmsgg.io.checkpoint import Checkpoint
from mmsgg.models.layers import WordTable
from mmsgg.models.relation_heads import RelationHead
from mmsgg.models.word_vectors import LearnedWordVectors
from mmsgg.registry import MODELS
from mmsgg.structures import Vocabulary
from mmsgg.utils import InputError

from ..helpers import (
    CONFIG,
    HEADS,
    batch_of,
    dump,
    own_config,
    random_graph,
    scenes,
    statistics,
    vocabulary,
)

OLD = vocabulary()
REORDERED = Vocabulary.of(['c2', 'c0', 'c1'], ['p3', 'p0', 'p1', 'p2'])
EXTENDED = Vocabulary.of(['c2', 'dog', 'C0', 'c1'], ['p3', 'p0', 'under', 'p2', 'on', 'p1'])
# Where the old names and background are in EXTENDED.
CLASSES, PREDICATES = torch.tensor([2, 3, 0, 4]), torch.tensor([1, 5, 3, 0, 6])


def config_of(task='predcls', path=CONFIG, detector='tiny', options=None):
    cfg = load_config(path, task, 'sample', detector=detector, options=options)
    return model_config(stage_config(cfg, list(cfg.stages)[-1]))


def build(config, names):
    counts = statistics(range(1, len(names.predicates) + 1), len(names.classes))
    return MODELS.build(config, default_args=dict(vocabulary=names, statistics=counts)).eval()


@torch.no_grad()
def carried(config, names, detector_only=False):
    """A model of the old names whose weights all differ, one carried over, and the message."""
    old, new = build(config, OLD), build(config, names)
    for weight in old.parameters():
        weight += 0.02 * torch.randn_like(weight)
    saved = Checkpoint(config, OLD, old.statistics, old.state_dict(), {})
    saved, message = carry_over(saved, new, config, detector_only)
    (saved.load_detector if detector_only else saved.load_into)(new, 'file')
    return old, new, message


@pytest.mark.parametrize('task', ['predcls', 'sgcls'])
@pytest.mark.parametrize('head', HEADS)
@torch.no_grad()
def test_old_names_keep_their_logits(head, task):
    config = config_of(task, HEADS[head]) | dict(frequency_bias=None, debiasers=None)
    old, new, message = carried(config, EXTENDED)
    assert 'afresh' not in message
    for layer in new.modules():  # the new class would take a share of every softmax
        if isinstance(layer, nn.Linear) and layer.out_features == len(EXTENDED.classes) + 1:
            layer.bias[1] = -1e4
    batch = batch_of([random_graph(np.random.default_rng(0), 5, 3)])
    before, after = old.infer(batch), new.infer(replace(batch, labels=CLASSES[batch.labels]))
    assert torch.equal(CLASSES[before.labels], after.labels)
    torch.testing.assert_close(before.scores, after.scores)
    expected, logits = before.logits, after.logits[:, PREDICATES]
    if head == 'lite':  # it normalises over the predicates
        logits[:, :-1] = logits[:, :-1].log_softmax(1)
    torch.testing.assert_close(logits, expected, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize('detector_only', [True, False])
@torch.no_grad()
def test_a_detector_keeps_its_logits_and_boxes(detector_only):
    options = {'detector.net.roi_head.bbox_head.reg_class_agnostic': False}
    config = config_of('sgcls', detector='tiny_rcnn', options=options)
    old, new, message = carried(config, EXTENDED, detector_only)
    image = Image.fromarray(np.random.default_rng(0).integers(0, 256, (60, 80, 3), np.uint8))
    boxes = np.array([[0, 0, 30, 40], [20, 10, 70, 50]], np.float32)
    before, after = (m.detector(**m.detector.prepare(image, boxes)) for m in (old, new))
    torch.testing.assert_close(after['logits'][:, CLASSES], before['logits'])
    before, after = (m.detector.net.roi_head.bbox_head.fc_reg.weight for m in (old, new))
    assert torch.equal(after.view(4, 4, -1)[CLASSES[:-1]], before.view(3, 4, -1))
    assert 0 < after[4:8].std() < 0.002  # as mmdet initialises it
    assert 'The detector is frozen' in message
    assert ('predicates' in message) != detector_only


def test_new_names_and_statistics_start_as_in_a_fresh_model(monkeypatch):
    def vectors(self, names):
        return torch.tensor([float(len(name)) for name in names])[:, None].expand(-1, self.dim)

    monkeypatch.setattr(LearnedWordVectors, '__call__', vectors)
    config = config_of(path=HEADS['hetsgg']) | dict(
        word_vectors=dict(type='LearnedWordVectors', dim=8),
        frequency_bias=dict(type='FrequencyBias'),
        debiasers=dict(balance=dict(type='RecallBalance')),
        pseudo_labeller=dict(type='TeacherLabeller'),
    )
    _, new, message = carried(config, EXTENDED)
    tables = [one for one in new.relation_head.modules() if isinstance(one, WordTable)]
    assert {value for table in tables for value in table.weight[1].tolist()} == {len('dog')}
    fresh = build(config, EXTENDED)
    assert torch.equal(new.frequency_bias.table, fresh.frequency_bias.table)
    assert torch.equal(new.relation_head.membership, fresh.relation_head.membership)
    assert 'debiasers, frequency_bias, pseudo_labeller, relation_head.membership' in message
    new.before_training(None)
    teacher = new.pseudo_labeller.teacher['relation_head']
    torch.testing.assert_close(teacher.state_dict(), new.relation_head.state_dict())


@MODELS.register_module()
class UndeclaredHead(RelationHead):
    def __init__(self, spec, only=None):
        super().__init__()
        assert only is None or spec.num_classes == only
        classes, predicates = spec.num_classes, spec.num_predicates
        self.hidden = nn.Linear(3, int(torch.tensor(4)))  # which the meta device cannot read
        self.probs = nn.Linear(classes + 1, 5)
        self.table = nn.Parameter(torch.randn(classes, classes, predicates + 1))
        self.joined = nn.Linear(8 + classes, 5)
        self.both = nn.Linear(2 * classes, 5, bias=False)
        self.experts = nn.ModuleList(nn.Linear(2, 1, bias=False) for _ in range(predicates))


def test_a_head_that_declares_nothing_is_never_carried_in_the_wrong_order():
    config = config_of() | dict(relation_head=dict(type='UndeclaredHead'), classifier=None)
    *models, message = carried(config, REORDERED)
    old, new = (model.relation_head for model in models)
    assert torch.equal(new.hidden.weight, old.hidden.weight)
    assert torch.equal(new.probs.weight, old.probs.weight[:, [2, 0, 1, 3]])
    assert torch.equal(new.table, old.table[[2, 0, 1]][:, [2, 0, 1]][..., [3, 0, 1, 2, 4]])
    afresh = re.findall(r'relation_head\.(\S+)\.weight', message)
    assert afresh == ['joined', 'both', *(f'experts.{i}' for i in range(4))]
    for name in afresh:
        assert not torch.equal(new.get_submodule(name).weight, old.get_submodule(name).weight)
    fewer = Vocabulary.of(['c2', 'c1'], ['p1', 'p0'])
    assert 'dropped classes: c0\n' in carried(config, fewer)[2]
    config['relation_head']['only'] = 3
    with pytest.raises(InputError, match='cannot be built with further names'):
        carried(config, REORDERED)


def test_another_head_is_still_refused():
    old = build(config := config_of(), OLD)
    saved = Checkpoint(config, OLD, old.statistics, old.state_dict(), {})
    new = build(config := config_of(options={'model.relation_head.hidden_dim': 10}), EXTENDED)
    with pytest.raises(InputError, match='of another shape'):
        carry_over(saved, new, config)[0].load_into(new, 'file')


def test_training_starts_from_another_vocabulary(tmp_path):
    other = scenes(range(20, 40))
    other['categories'][0]['name'], other['rel_categories'][0]['name'] = 'mug', 'over'
    for name, coco in (('a', scenes(range(20))), ('b', other)):
        dump(tmp_path / name / 'train.json', coco)
    run_training(own_config(tmp_path / 'a', tmp_path / 'first'))
    first = Checkpoint.read(path := tmp_path / 'first/model.safetensors')
    for option in ('load_from', 'detector_from'):
        run_training(own_config(tmp_path / 'b', tmp_path / option, {option: str(path)}))
        log = ''.join(file.read_text() for file in (tmp_path / option).rglob('*.log'))
        assert log.count('over by name') == 1
        assert 'new classes: mug\n  dropped classes: cup' in log
        assert ('new predicates: over' in log) == (option == 'load_from')
        saved = Checkpoint.read(tmp_path / option / 'model.safetensors')
        assert 'mug' in saved.vocabulary.classes
        assert all(
            set(np.ravel(hashes)) <= set(np.ravel(vars(saved.seen)[name]))
            for name, hashes in vars(first.seen).items()
        )
    cfg = own_config(tmp_path / 'b', tmp_path / 'resumed', {'load_from': str(path)})
    cfg = stage_config(cfg, next(iter(cfg.stages)))
    cfg.resume = True
    with pytest.raises(InputError, match='other classes or predicates'):
        build_runner(compile_stage(cfg)).train()
