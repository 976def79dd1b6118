# The plain model, then the whole schedule again with pseudo-labels.
stages = dict(
    pretrain=dict(),
    self_train=dict(
        model=dict(
            pseudo_labeller=dict(
                type='PseudoLabeller',
                policy=dict(type='CATM', alpha_inc=0.4, alpha_dec=0.4),
                max_per_class=3,
            ),
            relation_loss=dict(beta=1.0),
        ),
        default_hooks=dict(checkpoint=dict(watch='F@100')),
    ),
)
