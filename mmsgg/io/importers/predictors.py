"""Which relation predictor of the reference code a checkpoint holds. The files do not say."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from . import heads
from .renaming import Weights


@dataclass(frozen=True)
class Predictor:
    """A relation predictor of Scene-Graph-Benchmark.pytorch or torch-ST-SGG.

    Attributes:
        name: What it is, in the reference's words.
        marks: Parts of tensor names, separated by spaces, that all occur in its checkpoints.
        config: The file in ``configs/baselines`` that fits it, if it can be imported.
        head: The registered head, or the base of the heads, that computes the same.
        convert: Takes its tensors out of a dict, and returns that head's.
    """

    name: str
    marks: str
    config: str = ''
    head: str = ''
    convert: Callable[[Weights], Weights] | None = None


CAUSAL = 'a CausalAnalysisPredictor with'
LSTM = 'obj_ctx_rnn.weight_ih_l0'
# The first whose marks are all there applies.
PREDICTORS = (
    Predictor('a predictor of attributes and relations', 'att_feature_extractor'),
    Predictor(f'{CAUSAL} gate fusion', 'ctx_gate_fc'),
    Predictor(f'{CAUSAL} a separate spatial branch', 'vis_compress spatial_fc'),
    Predictor(f"{CAUSAL} VCTree's context", 'vis_compress bi_freq_prior'),
    Predictor(
        f"{CAUSAL} Motif's context and sum fusion",
        f'vis_compress {LSTM}',
        'imported_causal_motif_vg.py',
        'ImportedCausalHead',
        heads.causal_motif,
    ),
    Predictor(f"{CAUSAL} VTransE's context", 'vis_compress'),
    Predictor(
        'a MotifPredictor that narrows its union feature, as in ST-SGG',
        f'{LSTM} up_dim',
        'imported_stsgg_motif_vg.py',
        'MotifHead',
        heads.motif,
    ),
    Predictor('a MotifPredictor', LSTM, 'imported_motif_vg.py', 'MotifHead', heads.motif),
    Predictor(
        'a VCTreePredictor',
        'bi_freq_prior',
        'imported_vctree_vg.py',
        'ImportedVCTreeHead',
        heads.vctree,
    ),
    Predictor('a HetSGG predictor', 'gate_sub2pred W_gate'),
    Predictor(
        'a BGNN predictor with GSL',
        'gate_sub2pred fusion_feat',
        'imported_bgnn_gsl_vg.py',
        'ImportedBGNNHead',
        heads.bgnn,
    ),
    Predictor('a BGNN predictor without GSL', 'gate_sub2pred'),
    Predictor('a TransformerPredictor', 'context_layer.context_obj'),
    Predictor('an IMPPredictor', 'context_layer.edge_gru'),
    Predictor('a GPSNetPredictor', 'context_layer.obj2obj_msg_fuse'),
    Predictor('a relation predictor that mmsgg does not know', ''),
)


def find_predictor(names: Iterable[str]) -> Predictor | None:
    """Return the predictor that has tensors of these names, or None for a detector alone."""
    if not (text := ' '.join(name for name in names if name.startswith('roi_heads.relation.'))):
        return None
    return next(one for one in PREDICTORS if all(mark in text for mark in one.marks.split()))
