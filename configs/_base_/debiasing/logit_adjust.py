debiasing = dict(debiasers=dict(adjust=dict(type='LogitAdjustment', tau=0.5)))
