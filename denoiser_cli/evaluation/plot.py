"""Where the marks go in a plot of quality against speed. Positions are shares of the plot's width and height."""

import math
from dataclasses import dataclass

from denoiser_cli.evaluation.scores import Result


@dataclass(frozen=True)
class Point:
    model: str
    psnr: float
    seconds_per_megapixel: float
    x: float
    y: float


@dataclass(frozen=True)
class Plot:
    case: str
    points: list[Point]
    x_ticks: dict[str, float]
    y_ticks: dict[str, float]


def plots(results: list[Result]) -> list[Plot]:
    """One plot for each case on which a model was timed."""
    timed: dict[str, list[tuple[str, float, float]]] = {}
    for result in results:
        psnr, seconds = result.mean("psnr"), result.seconds_per_megapixel
        if psnr is not None and seconds:
            timed.setdefault(result.case, []).append((result.model, psnr, seconds))
    return [_plot(case, marks) for case, marks in timed.items()]


def _plot(case: str, marks: list[tuple[str, float, float]]) -> Plot:
    _, psnrs, seconds = zip(*marks, strict=True)
    decades = _steps_around(math.log10(min(seconds)), math.log10(max(seconds)), 1)
    step = next(step for step in (0.25, 0.5, 1, 2, 5, 10, 50, math.inf) if max(psnrs) - min(psnrs) <= 4 * step)
    levels = _steps_around(min(psnrs) - step / 2, max(psnrs) + step / 2, step)
    return Plot(
        case,
        [Point(model, psnr, s, _share(math.log10(s), decades), _share(psnr, levels)) for model, psnr, s in marks],
        {f"{10**decade:g}": _share(decade, decades) for decade in decades},
        {f"{level:g}": _share(level, levels) for level in levels},
    )


def _steps_around(low: float, high: float, step: float) -> list[float]:
    return [step * count for count in range(math.floor(low / step), math.floor(high / step) + 2)]


def _share(value: float, ticks: list[float]) -> float:
    return (value - ticks[0]) / (ticks[-1] - ticks[0])
