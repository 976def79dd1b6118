# HetSGG + I-Trans + ST-SGG + GSL.
_base_ = [
    '../_base_/default.py',
    '../_base_/models/hetsgg.py',
    '../_base_/debiasing/itrans.py',
    '../_base_/stages/stsgg.py',
]

model = dict(neck=dict(type='GSL'))
default_hooks = dict(checkpoint=dict(watch='F@100'))
