# Seq2Seq-RL: teacher forcing, and then a policy gradient beside it, at a tenth of the rate.
_base_ = 'mmsgg::baselines/plain_motif_vg.py'
custom_imports = dict(imports=['projects.seq2seq'])

model = dict(
    type='Seq2SeqModel',
    features=dict(type='CompactFeatures', object_dim=64, pair_dim=0),
    relation_head=dict(type='Seq2SeqHead'),
    frequency_bias=None,
    refine_labels=False,
)
# Each validation decodes 100 triplets an image, one after another.
train_cfg = dict(validations=2)
default_hooks = dict(checkpoint=dict(watch='F@100'))
stages = dict(
    reinforce=dict(
        model=dict(relation_head=dict(reward_length=20), lr_mult=0.1),
        train_cfg=dict(epochs=0.25, min_iters=50),
    )
)
