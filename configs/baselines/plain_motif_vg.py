# Motif without self-training.
_base_ = [
    '../_base_/models/motif.py',
    '../_base_/datasets/vg.py',
    '../_base_/detectors/resnet50.py',
    '../_base_/schedules/adamw.py',
    '../_base_/default_runtime.py',
]

stages = dict(pretrain=dict())
