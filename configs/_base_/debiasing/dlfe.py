debiasing = dict(debiasers=dict(dlfe=dict(type='DLFE')), frequency_bias=dict(in_training=True))
