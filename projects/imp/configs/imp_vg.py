# IMP.
_base_ = 'mmsgg::baselines/plain_motif_vg.py'
custom_imports = dict(imports=['projects.imp'])

model = dict(relation_head=dict(type='IMPHead'), frequency_bias=None)
