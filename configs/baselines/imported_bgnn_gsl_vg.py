# For the BGNN checkpoints of torch-ST-SGG, which all have GSL (docs/importing.md).
_base_ = [
    '../_base_/models/bgnn.py',
    '../_base_/datasets/vg.py',
    '../_base_/detectors/x101.py',
    '../_base_/stages/plain.py',
    '../_base_/default_runtime.py',
]

model = dict(
    relation_head=dict(type='ImportedBGNNHead'),
    neck=dict(type='GSL'),
    # The head has a frequency bias of its own, and decides itself in which task it refines labels.
    frequency_bias=None,
    refine_labels=True,
)
