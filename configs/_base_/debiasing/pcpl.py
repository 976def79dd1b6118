debiasing = dict(debiasers=dict(pcpl=dict(type='PCPL')))
