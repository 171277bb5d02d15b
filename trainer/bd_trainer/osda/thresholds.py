"""Every number by which the default recipe groups, matches and rejects, and its search range."""

from dataclasses import dataclass, field, replace
from typing import Any


def _between(low: float, high: float) -> Any:
    return field(metadata={"low": low, "high": high})


@dataclass(frozen=True, kw_only=True)
class Thresholds:
    """Distances are between signatures. A pair is a cluster of the target and its nearest mode."""

    mode_db: float = _between(0.5, 4.5)
    """Stretches of one class this close are one mode of the source."""
    same_db: float = _between(1, 5)
    """Signatures this close show one state of one bearing."""
    farthest_db: float = _between(3, 13)
    """No pair is further apart."""
    class_ratio: float = _between(0.45, 0.95)
    """A pair's distance, at most, over that to the next class."""
    rival_ratio: float = _between(0.5, 1.5)
    """The same over the mode's distance to the next cluster."""
    peer_ratio: float = _between(1, 4)
    """The same over the typical distance of the other pairs."""
    clear_ratio: float = _between(0.2, 1)
    """A pair this much closer than the next class and the next cluster needs no peers."""
    kin_ratio: float = _between(0.25, 2.25)
    """A class's next bearing may be this many times as far as its own are from each other."""
    kin_rhythm_ratio: float = _between(0.1, 1.1)
    """How far its rhythm may be from the mode's, over the strength of that rhythm."""
    speed_db_per_decade: float = _between(0, 100)
    """The steepest rise of a healthy machine's level with its speed."""
    louder_db: float = _between(0, 20)
    """What load and mounting may add to that."""
    drift_db: float = _between(0.5, 6.5)
    """Room in every fence for a condition that training has not seen."""
    speedless_share: float = _between(0.3, 1.3)
    """What is left of `same_db` and of the fences' room where there is no rhythm to compare."""

    def given(self, rhythm: bool) -> "Thresholds":
        """Without the rhythm, different faults lie closer together."""
        return self if rhythm else replace(self, same_db=self.speedless_share * self.same_db)


SEARCHED = Thresholds(
    mode_db=1.3,
    same_db=2.2,
    farthest_db=7.0,
    class_ratio=0.8,
    rival_ratio=0.9,
    peer_ratio=2.8,
    clear_ratio=0.68,
    kin_ratio=0.85,
    kin_rhythm_ratio=0.4,
    speed_db_per_decade=100.0,
    louder_db=14.0,
    drift_db=3.5,
    speedless_share=0.7,
)
"""What `trainer results --section diagnoser-thresholds` arrives at, on simulated rigs alone."""

CHOSEN = replace(SEARCHED, speed_db_per_decade=60.0, louder_db=8.0)
"""A real fault can ring like a healthy bearing, which simulated ones seldom do. So the guard that
refuses the class `healthy` to a loud cluster is stricter than the search asks."""
