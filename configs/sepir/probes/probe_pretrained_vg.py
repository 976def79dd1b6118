# One linear layer on the pretrained encoder, without words, locations or the frequency bias.
_base_ = [
    '../../_base_/default_sepir.py',
    '../../_base_/models/linear_probe.py',
    '../../_base_/stages/pretrain_encoder.py',
    '../../_base_/stages/plain.py',
]

stages = dict(pretrain=dict(optim_wrapper=dict(optimizer=dict(lr=0.015, weight_decay=0.03))))
