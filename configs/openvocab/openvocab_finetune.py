# Adapts the pretrained model to a dataset, whose classes and predicates may all be new.
_base_ = [
    '../_base_/default.py',
    '../_base_/detectors/zero_shot.py',
    '../_base_/models/openvocab.py',
    '../_base_/stages/plain.py',
]

load_from = 'mmsgg::openvocab'
train_dataloader = dict(batch_size=32)
train_cfg = dict(epochs=10, min_iters=150, validations=2)
optim_wrapper = dict(optimizer=dict(lr=5e-4, weight_decay=0.05))
# The last weights: a small validation split picks worse ones by chance.
default_hooks = dict(checkpoint=dict(watch=None))
