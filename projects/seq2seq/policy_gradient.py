"""Self-critical training (Rennie et al., CVPR 2017), with recall as the reward."""

import torch
from torch import Tensor
from torch.nn import functional as F

from mmsgg.models.layers.attention import MASKED
from mmsgg.models.segments import sum_in_group

from .decoder import Scene, Sequences, TripletDecoder


def rewards(sequences: Sequences, truth: Tensor, images: Tensor, mean_share: float) -> Tensor:
    """Return (B,) a mix of each image's recall and its mean recall over its own predicates.

    Args:
        truth: (m, P) mask of each pair's annotated predicates.
        images: (m,) the image of each pair.
        mean_share: The weight of mean recall; recall has the rest.
    """
    wanted = sum_in_group(images, truth.float(), len(sequences.rows))
    right = F.pad(truth, (0, 0, 0, 1))[sequences.rows, sequences.predicates]
    found = torch.zeros_like(wanted).scatter_add_(1, sequences.predicates, right.float())
    recall = found.sum(1) / wanted.sum(1).clamp(min=1)
    mean_recall = (found / wanted.clamp(min=1)).sum(1) / (wanted > 0).sum(1).clamp(min=1)
    return recall.lerp(mean_recall, mean_share)


def log_likelihoods(decoder: TripletDecoder, scene: Scene, sequences: Sequences) -> Tensor:
    """Return (B,) the log probability that ``decoder.decode`` samples each sequence."""
    m, (count, length) = len(scene.images), sequences.rows.shape
    rows, steps = (torch.arange(size, device=scene.images.device) for size in (m, length))
    scores = decoder.log_scores(scene, rows, decoder.read(scene, sequences)[:, :-1])
    left = sequences.steps(m)[:, None] >= steps
    of_pairs = scores.logsumexp(2).where(left, MASKED).double()
    totals = sum_in_group(scene.images, of_pairs.exp(), count).clamp(min=1e-300).log().float()
    chosen = scores[sequences.rows.clamp(max=m - 1), steps, sequences.predicates]
    return (chosen - totals).where(sequences.rows < m, 0).sum(1)


def self_critical_loss(
    decoder: TripletDecoder, scene: Scene, truth: Tensor, length: int, mean_share: float
) -> Tensor:
    """Make a sampled sequence likelier by as much as its reward exceeds the greedy one's.

    Only the decoder learns. Its dropout is off, so that the policy that is scored is the one that
    has sampled.
    """
    scene, training = Scene(*(part.detach() for part in scene)), decoder.training
    decoder.eval()
    sampled, greedy = (decoder.decode(scene, length, sample) for sample in (True, False))
    likelihoods = log_likelihoods(decoder, scene, sampled)
    decoder.train(training)
    ours, baseline = (rewards(one, truth, scene.images, mean_share) for one in (sampled, greedy))
    return ((baseline - ours) * likelihoods).mean() / max(sampled.rows.size(1), 1)
