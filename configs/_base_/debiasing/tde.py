# TDE, with its own readout, which Motif and VCTree have.
debiasing = dict(
    debiasers=dict(tde=dict(type='TDE')),
    relation_head=dict(causal=True),
    frequency_bias=dict(in_training=True, own_loss=True),
)
