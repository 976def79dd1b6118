# What most configs start from. The flags --dataset and --detector swap the first two.
_base_ = ['datasets/vg.py', 'detectors/resnet50.py', 'schedules/adamw.py', 'default_runtime.py']
