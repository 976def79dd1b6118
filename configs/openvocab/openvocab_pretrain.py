# Makes the weights that ship with mmsgg. README.md beside this file describes the data.
_base_ = [
    '../_base_/default.py',
    '../_base_/detectors/zero_shot.py',
    '../_base_/models/openvocab.py',
    '../_base_/stages/publish.py',
]

dataset = dict(
    _delete_=True,
    type='JoinedDataset',
    data_root='data',
    datasets=dict(
        genome=dict(type='CocoDataset'),
        layout=dict(type='CocoDataset'),
        actions=dict(type='CocoDataset'),
    ),
    repeats=dict(layout=2),
)
train_dataloader = dict(batch_size=64)
train_cfg = dict(epochs=7, validations=2)
optim_wrapper = dict(optimizer=dict(lr=3e-3, weight_decay=0.05))
default_hooks = dict(checkpoint=dict(watch=None), pictures=dict(limit=0))
