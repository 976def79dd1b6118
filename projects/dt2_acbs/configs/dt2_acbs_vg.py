# DT2-ACBS: the whole network on the data as it is, and then new classifiers on balanced data.
_base_ = 'mmsgg::baselines/plain_motif_vg.py'
custom_imports = dict(imports=['projects.dt2_acbs'])

model = dict(
    features=dict(type='CompactFeatures', object_dim=128, pair_dim=0),
    relation_head=dict(type='DT2Head'),
    frequency_bias=None,
    pair_sampler=dict(max_pairs=64, max_annotated=48, every_predicate=True),
)
stages = dict(
    balance=dict(
        model=dict(debiasers=dict(acbs=dict(type='ACBS')), fine_tune=True),
        default_hooks=dict(checkpoint=dict(watch='F@100')),
    )
)
