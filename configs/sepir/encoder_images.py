# Pretrains the encoder alone on a plain folder of images (docs/sepir.md).
_base_ = [
    '../_base_/datasets/images.py',
    '../_base_/detectors/detr.py',
    '../_base_/schedules/adamw.py',
    '../_base_/default_runtime.py',
    '../_base_/models/sepir.py',
    '../_base_/stages/pretrain_encoder.py',
]

stages = dict(pretrain_encoder=dict(type='EncoderStage'))
