_base_ = ['datasets/vg.py', 'detectors/resnet50.py', 'schedules/adamw.py', 'default_runtime.py']

train_dataloader = dict(batch_size=32)
train_cfg = dict(epochs=20, min_iters=400, validations=4)
# Above `decay_images` labelled images, the weight decay falls in proportion.
optim_wrapper = dict(optimizer=dict(weight_decay=0.9), decay_images=600)
auto_scale_lr = dict(base_batch_size=32)
# The last weights: a small validation split picks worse ones by chance.
default_hooks = dict(checkpoint=dict(watch=None))
