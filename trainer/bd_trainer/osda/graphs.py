"""The modules that are exported. They hold the rejection, so the runtime takes the top score."""

import torch
from torch import Tensor, nn

from bd_trainer.osda.losses import leaky_softmax, similarity_weight
from bd_trainer.osda.network import EMBEDDING, Network


class OpenSetScores(nn.Module):
    """The extended classifier's probabilities. `floor` is the least score that unknown has."""

    def __init__(self, extended: nn.Module, floor: float = 0.0) -> None:
        super().__init__()
        self.extended = extended
        self.floor = floor

    def forward(self, embeddings: Tensor) -> Tensor:
        scores = leaky_softmax(self.extended(embeddings))
        return torch.cat([scores[:, :-1], scores[:, -1:].clamp(min=self.floor)], dim=1)


class FencedEncoder(nn.Module):
    """The embedding, and after it how well the input lies inside each class's fence."""

    def __init__(self, encoder: nn.Module, fences: nn.Module) -> None:
        super().__init__()
        self.encoder = encoder
        self.fences = fences

    def forward(self, features: Tensor) -> Tensor:
        return torch.cat([self.encoder(features), self.fences(features)], dim=1)


class FencedScores(nn.Module):
    """A class's probability times the paper's weight w, and only inside its fence."""

    def __init__(self, network: Network, weighted: bool = True) -> None:
        super().__init__()
        self.known, self.extended = network.known, network.extended
        self.weighted = weighted

    def forward(self, embeddings: Tensor) -> Tensor:
        codes, fences = embeddings[:, :EMBEDDING], embeddings[:, EMBEDDING:]
        logits = self.extended(codes)
        scores = leaky_softmax(logits)[:, :-1] * fences
        if self.weighted:
            scores = scores * similarity_weight(self.known(codes), logits)[:, None]
        return with_unknown(scores)


def with_unknown(scores: Tensor) -> Tensor:
    """Adds a score that wins unless one class is likelier than not."""
    return torch.cat([scores, 1 - scores.amax(dim=1, keepdim=True)], dim=1)
