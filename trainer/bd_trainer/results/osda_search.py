"""Chooses the diagnoser's thresholds: on simulated rigs alone, then with the real ones too."""

from collections.abc import Callable
from dataclasses import asdict, fields, replace
from functools import cache
from pathlib import Path

import numpy as np
import torch

from bd_trainer.osda import score
from bd_trainer.osda.thresholds import CHOSEN, Thresholds
from bd_trainer.results.markdown import table
from bd_trainer.results.osda import SEEDS, family
from bd_trainer.results.osda_ablation import Parts, bundle_of
from bd_trainer.results.osda_scenes import COSTS, Scene, real_scenes, simulated_scenes
from bd_trainer.results.runs import Runs
from bd_trainer.tasks import find_task, resolve

SEARCH_RIGS = (0, 160)
REFINE_RIGS = (0, 50)
CHECK_RIGS = (1_000, 1_060)
"""The simulator's seeds, from and below."""
STEPS = 11
"""In each range."""
STRIDE = 2
"""How many of them a threshold may move at a time."""

GRIDS: dict[str, list[float]] = {
    each.name: np.linspace(each.metadata["low"], each.metadata["high"], STEPS).round(3).tolist()
    for each in fields(Thresholds)
}
MIDDLE = Thresholds(**{name: grid[STEPS // 2] for name, grid in GRIDS.items()})


def section(runs: Runs) -> str:
    (simulated,) = runs.map(choose, [SEARCH_RIGS])
    (refined,) = runs.map(refine, [REFINE_RIGS])
    settings = {"simulation alone": simulated, "refined": refined}
    ranges = [
        [f"`{name}`", f"{grid[0]:g} to {grid[-1]:g}", f"{simulated[name]:g}", f"{refined[name]:g}"]
        for name, grid in GRIDS.items()
    ]
    shipped = "are" if refined == asdict(CHOSEN) else "**differ from**"
    return f"""\
## The diagnoser's thresholds

A search on {len(range(*SEARCH_RIGS))} simulated rigs picks them with no recording.
A second adds the real rigs and their labels, and its refined values {shipped} the shipped
ones. [osda.md](osda.md#thresholds) has the method.

{table(["threshold", "range", *settings], ranges)}

### Scores with the thresholds from simulation alone

`h` in percent over {SEEDS["default"]} seeds. See [what is held out](osda.md#what-is-held-out).

{_held_out(runs, simulated)}

### What refining changes

The search's own random tasks, in percent of the test windows, with the nearest cluster in the
network's place. They are hard on purpose: absent classes, lookalikes, bearings that training has
not seen, and no speed for a quarter of the test.
The {len(range(*CHECK_RIGS))} simulated rigs here are in neither search.

{_outcomes(runs, settings)}"""


def _held_out(runs: Runs, values: dict[str, float]) -> str:
    def row(letter: str) -> list[str]:
        names, seeds = family(letter), range(SEEDS["default"])
        scores = [runs.map(harmonic_score, [(name, s, values) for s in seeds]) for name in names]
        figures = np.mean(scores), np.mean(scores, axis=1).min(), np.min(scores)
        return [f"{names[0]}-{names[-1]}", *(f"{figure:.1f}" for figure in figures)]

    return table(["tasks", "mean", "worst task", "worst run"], map(row, "CUH"))


def _outcomes(runs: Runs, settings: dict[str, dict[str, float]]) -> str:
    (measured,) = runs.map(measure, [(*CHECK_RIGS, settings)])
    rows = [
        [rigs, name, *(f"{share:.1f}" for share in errors)]
        for rigs, outcomes in measured.items()
        for name, errors in outcomes.items()
    ]
    return table(["rigs", "thresholds", *COSTS], rows)


def descend(cost: Callable[[Thresholds], float]) -> Thresholds:
    """From the middle of every range, one threshold at a time, until none can do better."""
    cost = cache(cost)
    best, before = MIDDLE, None
    while best != before:
        before = best
        for name, grid in GRIDS.items():
            at = grid.index(getattr(best, name))
            near = grid[max(0, at - STRIDE) : at + STRIDE + 1]
            best = min(best, *(replace(best, **{name: value}) for value in near), key=cost)
    return best


def choose(_: Path, first: int, stop: int) -> dict[str, float]:
    """It opens no recording."""
    some = simulated_scenes(range(first, stop))
    return asdict(descend(lambda limits: _cost(errors_of(some, limits))))


def refine(data: Path, first: int, stop: int) -> dict[str, float]:
    """The same search, with the real rigs counting as much as the simulated ones."""
    halves = simulated_scenes(range(first, stop)), real_scenes(data)

    def cost(limits: Thresholds) -> float:
        return sum(_cost(errors_of(half, limits)) for half in halves)

    return asdict(descend(cost))


def measure(
    data: Path, first: int, stop: int, settings: dict[str, dict[str, float]]
) -> dict[str, dict[str, list[float]]]:
    rigs = {"simulated": simulated_scenes(range(first, stop)), "real": real_scenes(data)}
    return {
        kind: {name: errors_of(some, Thresholds(**values)) for name, values in settings.items()}
        for kind, some in rigs.items()
    }


def harmonic_score(data: Path, task_name: str, seed: int, values: dict[str, float]) -> float:
    task = resolve(find_task(task_name), data)
    return float(score(bundle_of(task, Parts(limits=Thresholds(**values)), seed), task)["h"])


def errors_of(some: list[Scene], limits: Thresholds) -> list[float]:
    """In percent, for each of `COSTS`."""
    with torch.inference_mode():
        return (100 * torch.stack([scene.errors(limits) for scene in some]).mean(dim=0)).tolist()


def _cost(errors: list[float]) -> float:
    return float(np.dot(errors, list(COSTS.values())))
