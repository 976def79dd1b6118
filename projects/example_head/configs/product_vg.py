# The example head with ST-SGG. Any other shipped config can be the base.
_base_ = 'mmsgg::stsgg/motif_vg.py'
custom_imports = dict(imports=['projects.example_head'])

model = dict(relation_head=dict(type='ProductHead'))
