"""What happens to synthetic noise before a model sees it."""

from enum import StrEnum


class NoiseForm(StrEnum):
    STORED = "stored"
    CLIPPED = "clipped"
    UNCLIPPED = "unclipped"

    def describe(self) -> str:
        return {
            "stored": "clipped and rounded to the picture's type",
            "clipped": "clipped, not rounded",
            "unclipped": "not clipped, not rounded",
        }[self]
