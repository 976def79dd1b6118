# HetSGG + ST-SGG + GSL.
_base_ = ['../_base_/default.py', '../_base_/models/hetsgg.py', '../_base_/stages/stsgg.py']

model = dict(neck=dict(type='GSL'))
