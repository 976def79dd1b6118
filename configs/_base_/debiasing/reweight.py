debiasing = dict(debiasers=dict(reweight=dict(type='Reweighting')))
