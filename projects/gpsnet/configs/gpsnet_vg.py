# GPS-Net + ST-SGG.
_base_ = 'mmsgg::stsgg/motif_vg.py'
custom_imports = dict(imports=['projects.gpsnet'])

model = dict(relation_head=dict(type='GPSNetHead'))
