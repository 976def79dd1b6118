# KERN.
_base_ = 'mmsgg::baselines/plain_motif_vg.py'
custom_imports = dict(imports=['projects.kern'])

model = dict(relation_head=dict(type='KERNHead'), frequency_bias=None)
default_hooks = dict(cooccurrence=dict(type='CooccurrenceHook'))
