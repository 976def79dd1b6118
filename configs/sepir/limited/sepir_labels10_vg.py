# Figure 5: 10% of the training images keep their relations.
_base_ = '../sepir_vg.py'

labelled_share = 0.1
