# GPS-Net + bi-level resampling, without self-training.
_base_ = 'mmsgg::baselines/resample_motif_vg.py'
custom_imports = dict(imports=['projects.gpsnet'])

model = dict(relation_head=dict(type='GPSNetHead'))
