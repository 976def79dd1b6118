# For the "Causal MOTIFS-SUM" checkpoints of Scene-Graph-Benchmark.pytorch (docs/importing.md).
# TDE is off; model.debiasers.tde.type=TDE turns it on.
_base_ = 'imported_motif_vg.py'

model = dict(relation_head=dict(type='ImportedCausalHead'), frequency_bias=dict(own_loss=True))
