# Motif + ST-SGG, on Open Images V6.
_base_ = ['../_base_/default_oiv6.py', '../_base_/models/motif.py', '../_base_/stages/stsgg.py']

model = dict(task='sgdet')
stages = dict(self_train=dict(model=dict(pseudo_labeller=dict(policy=dict(alpha_inc=0.8)))))
