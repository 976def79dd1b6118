debiasing = dict(
    debiasers=dict(rtpb=dict(type='RTPB', kind='CB')), frequency_bias=dict(in_training=True)
)
