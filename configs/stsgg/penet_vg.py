# PE-Net + ST-SGG.
_base_ = ['../_base_/default.py', '../_base_/models/penet.py', '../_base_/stages/stsgg.py']

stages = dict(self_train=dict(model=dict(pseudo_labeller=dict(policy=dict(alpha_inc=0.8)))))
