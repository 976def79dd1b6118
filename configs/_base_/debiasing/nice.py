# NICE: one teacher finds missing labels, and the features of a second correct noisy ones.
label_stages = dict(
    find_missing=dict(
        type='RelabelStage',
        relabeller=dict(type='NICEMissing', threshold=0.6),
        teacher=dict(debiasers=dict(confidence=dict(type='LearnedConfidence')), watch='mR@100'),
        model=dict(frequency_bias=None),
    ),
    correct_noisy=dict(type='RelabelStage', relabeller=dict(type='NICENoisy')),
)
