_base_ = ['datasets/vg.py', 'detectors/detr.py', 'schedules/adamw.py', 'default_runtime.py']

# On a small dataset, SePiR's classifiers are still improving after the usual 200 steps.
train_cfg = dict(min_iters=400)
