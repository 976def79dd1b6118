# BGNN + bi-level resampling + ST-SGG + GSL.
_base_ = [
    '../_base_/default.py',
    '../_base_/models/bgnn.py',
    '../_base_/debiasing/resample.py',
    '../_base_/stages/stsgg.py',
]

model = dict(neck=dict(type='GSL'))
