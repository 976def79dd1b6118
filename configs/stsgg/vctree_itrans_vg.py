# VCTree + I-Trans + ST-SGG.
_base_ = [
    '../_base_/default.py',
    '../_base_/models/vctree.py',
    '../_base_/debiasing/itrans.py',
    '../_base_/stages/stsgg.py',
]

default_hooks = dict(checkpoint=dict(watch='F@100'))
