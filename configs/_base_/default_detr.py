_base_ = ['datasets/vg.py', 'detectors/detr.py', 'schedules/adamw.py', 'default_runtime.py']
