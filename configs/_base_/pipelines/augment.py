# Mild augmentation. The detector then runs in every step, because its outputs cannot be cached.
train_pipeline = [
    dict(type='RandomFlip', prob=0.5),
    dict(type='RandomCrop', min_side=0.85, prob=0.5),
    dict(type='ColorJitter', brightness=0.2, contrast=0.2, saturation=0.2),
]
