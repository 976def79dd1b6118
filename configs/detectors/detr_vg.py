# Adapts DETR once, so that many runs can share it: --cfg-options detector_from=FILE.
_base_ = '../_base_/default_detr.py'

model = dict(type='DetectionModel', task='sgdet')
stages = dict(detector=dict(type='DetectorStage'))
