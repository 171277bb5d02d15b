"""Where neither name nor unit says what a column is, its values show whether it is an axis."""

import numpy as np

from bd_runtime.recordings.columns import is_acceleration, names_an_axis, seldom_changes
from bd_runtime.recordings.contents import MAX_MAGNITUDE, Channel, Contents, Values

_HEAD_SAMPLES = 8_192
_MIN_LEVELS = 16
"""With fewer, a coarse sensor may be at rest, and its other axes may not move at all."""
_MAX_STEADY_G = 1.5
"""Gravity, and the offset of a cheap sensor."""
_MAX_STEP_RATIO = 100
"""Each axis of a sensor picks up at least a hundredth of what the others feel."""


class Unlabelled:
    """Compares such columns with the other axes, at the start of the file."""

    def __init__(self, contents: Contents, indices: tuple[int, ...]) -> None:
        self._channels = channels = contents.channels
        self._suspects = [i for i in indices if len(indices) > 1 and _says_nothing(channels[i])]
        self._heads = _heads(contents, indices) if self._suspects else {}
        vibrating = any(map(_vibrates, self._heads.values()))
        slow = [i for i in self._suspects if vibrating and seldom_changes(self._heads[i])]
        self.axes = tuple(index for index in indices if index not in slow)
        """The indices, less those of readings that are held from row to row."""

    def doubt(self, scale_g: float | None) -> str | None:
        """In words, if one of the remaining columns is unlike the others."""
        heads = {index: head for index, head in self._heads.items() if index in self.axes}
        steps = {index: np.median(np.abs(np.diff(head))) for index, head in heads.items()}
        levels_g = {index: abs(head.mean()) * (scale_g or 0) for index, head in heads.items()}
        for index in (index for index in self._suspects if index in heads):
            name = self._channels[index].name
            if min(levels_g.values()) < _MAX_STEADY_G < levels_g[index]:
                return f"{name!r} stands at {levels_g[index]:.3g} g, which gravity cannot explain"
            if 0 < _MAX_STEP_RATIO * steps[index] < max(steps.values()):
                return f"{name!r} moves far less than another column, so not all can be axes"
        return None


def _says_nothing(channel: Channel) -> bool:
    return not (channel.unit or is_acceleration(channel) or names_an_axis(channel.name))


def _heads(contents: Contents, indices: tuple[int, ...]) -> dict[int, Values]:
    """Empty if there is too little to go by."""
    pieces, samples = [], 0
    for _, values in contents.read(indices):
        pieces.append(values[:, (np.abs(values, dtype=np.float64) < MAX_MAGNITUDE).all(axis=0)])
        if (samples := samples + values.shape[1]) >= _HEAD_SAMPLES:
            break
    if sum(piece.shape[1] for piece in pieces) < 2 * _MIN_LEVELS:
        return {}
    return dict(zip(indices, np.concatenate(pieces, axis=1, dtype=np.float64), strict=True))


def _vibrates(values: Values) -> bool:
    return not seldom_changes(values) and len(np.unique(values)) >= _MIN_LEVELS
