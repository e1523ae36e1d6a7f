"""The `--noise` language: `KIND:LEVEL` or `KIND:LOW-HIGH`, chained with `+`."""

import re
from dataclasses import dataclass

from denoiser_cli.errors import UsageError, unknown


@dataclass(frozen=True)
class Kind:
    meaning: str
    lowest: float
    highest: float
    logarithmic: bool = False  # a range is drawn evenly in the logarithm


KINDS = {
    "gaussian": Kind("sigma on the 0-255 scale", 0, 255),
    "speckle": Kind("variance", 0, 1),
    "salt-pepper": Kind("share of values hit", 0, 1),
    "poisson": Kind("photons at white", 0.01, 1e7, logarithmic=True),
    "correlated": Kind("sigma on the 0-255 scale", 0, 255),
    "camera": Kind("rough sigma at mid-grey on the 0-255 scale", 0, 100, logarithmic=True),
    "jpeg": Kind("quality", 1, 100),
}
_NUMBER = r"(?:\d+\.?\d*|\.\d+)(?:e-?\d+)?"
_LEVELS = re.compile(rf"({_NUMBER})(?:\s*-\s*({_NUMBER}))?")


def _text(level: float) -> str:
    return f"{level:.12g}"


@dataclass(frozen=True)
class Step:
    kind: str
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.kind}:{_text(self.low)}" + (f"-{_text(self.high)}" if self.high != self.low else "")


@dataclass(frozen=True)
class Noise:
    steps: tuple[Step, ...]

    def __str__(self) -> str:
        return "+".join(map(str, self.steps))


def parse_noise(text: str) -> Noise:
    return Noise(tuple(_parse_step(part) for part in text.lower().split("+")))


def _parse_step(text: str) -> Step:
    name, _, levels = (part.strip() for part in text.partition(":"))
    name = name.replace("_", "-")
    if name not in KINDS:
        raise unknown("noise kind", name, KINDS)
    kind, match = KINDS[name], _LEVELS.fullmatch(levels)
    if not match:
        raise UsageError(f"noise '{text}': write {name}:LEVEL or {name}:LOW-HIGH, with the {kind.meaning} as a number")
    low, high = float(match[1]), float(match[2] or match[1])
    if not kind.lowest <= low <= high <= kind.highest:
        span = f"{_text(kind.lowest)} to {_text(kind.highest)}"
        raise UsageError(f"noise '{text}': the {kind.meaning} goes from {span}, with the lower level first")
    return Step(name, low, high)
