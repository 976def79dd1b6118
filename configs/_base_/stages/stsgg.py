# The plain model, then the schedule again with pseudo-labels.
stages = dict(
    pretrain=dict(),
    self_train=dict(
        type='SelfTrainStage',
        model=dict(
            pseudo_labeller=dict(
                type='PseudoLabeller',
                policy=dict(type='CATM', alpha_inc=0.4, alpha_dec=0.4),
                max_per_class=3,
            ),
            relation_loss=dict(beta=1.0),
        ),
        default_hooks=dict(checkpoint=dict(watch='F@100')),
        # From so many images on, a compact model is only fine-tuned. A paper's recipe ignores this.
        large_dataset=dict(images=10_000, max_iters=1200, lr_factor=0.05),
    ),
)
