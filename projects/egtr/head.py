"""EGTR's two MLPs, for predicates and for connectivity."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from mmsgg.models.features import Features
from mmsgg.models.relation_heads import HeadOutput, HeadSpec, RelationHead
from mmsgg.registry import MODELS
from mmsgg.structures.batch import Batch

PRIOR_LOGIT = 4.6  # odds of 1 in 100


def _hidden_layers(input_dim: int, dim: int) -> nn.Module:
    return nn.Sequential(nn.Linear(input_dim, dim), nn.ReLU(), nn.Linear(dim, dim), nn.ReLU())


@MODELS.register_module()
class EGTRHead(RelationHead):
    """Gives a pair one logit for each predicate, and as background minus its connectivity logit.

    Each of these has a sigmoid of its own; :func:`softmax_logits` converts them. An object's label
    is the detector's best class, in training too.
    """

    def __init__(self, spec: HeadSpec, hidden_dim: int = 256) -> None:
        super().__init__()
        self.for_predicates = _hidden_layers(spec.pair_dim, hidden_dim)
        self.for_connectivity = _hidden_layers(spec.pair_dim, hidden_dim)
        self.classify = nn.Linear(hidden_dim, spec.num_predicates)
        self.disconnect = nn.Linear(hidden_dim, 1)
        # Few cells are true. From even odds, a short run would spend its steps on learning that.
        nn.init.constant_(self.classify.bias, -PRIOR_LOGIT)
        nn.init.constant_(self.disconnect.bias, PRIOR_LOGIT)

    def last_layers(self) -> list[nn.Module]:
        """Return the last layer of each MLP."""
        return [self.classify, self.disconnect]

    def forward(self, batch: Batch, features: Features, pairs: Tensor) -> HeadOutput:
        """Return the (m, P + 1) sigmoid logits of (m, 2) pairs."""
        joint = features.of_pairs(pairs)
        columns = [
            self.classify(self.for_predicates(joint)),
            self.disconnect(self.for_connectivity(joint)),
        ]
        return HeadOutput(torch.cat(columns, dim=1), features.class_probs[:, :-1].argmax(1))


def softmax_logits(logits: Tensor) -> Tensor:
    """From the head's (m, P + 1) logits to those whose softmax is predicate x connectivity.

    Background takes what is left of 1. Where nothing is, the pair's scores shrink to a sum of 1.
    """
    logits = logits.float()
    scores = F.logsigmoid(logits[:, :-1]) + F.logsigmoid(-logits[:, -1:])
    rest = 1 - scores.exp().sum(1, keepdim=True)
    return torch.cat([scores, rest.clamp(min=1e-12).log()], dim=1)
