_base_ = ['datasets/oiv6.py', 'detectors/detr.py', 'schedules/adamw.py', 'default_runtime.py']
