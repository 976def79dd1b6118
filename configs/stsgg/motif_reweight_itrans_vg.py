# Motif + reweighting + I-Trans + ST-SGG.
_base_ = [
    '../_base_/default.py',
    '../_base_/models/motif.py',
    '../_base_/debiasing/reweight.py',
    '../_base_/debiasing/itrans.py',
    '../_base_/stages/stsgg.py',
]

default_hooks = dict(checkpoint=dict(watch='F@100'))
stages = dict(self_train=dict(model=dict(relation_loss=dict(beta=0.1))))
