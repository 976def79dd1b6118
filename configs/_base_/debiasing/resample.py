# Bi-level resampling. As in ST-SGG, the frequency bias then takes part in training.
debiasing = dict(
    debiasers=dict(resample=dict(type='BiLevelResampling')),
    frequency_bias=dict(in_training=True),
    pair_sampler=dict(by_score=True),
)
