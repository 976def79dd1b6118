# Adapts DETR once, so that many runs can share it: --cfg-options detector_from=FILE.
_base_ = [
    '../_base_/datasets/vg.py',
    '../_base_/detectors/detr.py',
    '../_base_/schedules/adamw.py',
    '../_base_/default_runtime.py',
]

model = dict(type='DetectionModel', task='sgdet')
stages = dict(detector=dict(type='DetectorStage'))
