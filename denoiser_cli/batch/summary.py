"""The outcome of a run as JSON, for scripts."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from typing import get_args

from denoiser_cli import __version__
from denoiser_cli.batch.plan import Outcome, Status
from denoiser_cli.batch.settings import Settings


def count(outcomes: Sequence[Outcome]) -> dict[str, int]:
    return {status: sum(outcome.status == status for outcome in outcomes) for status in get_args(Status)}


def to_json(outcomes: Sequence[Outcome], settings: Settings) -> str:
    files = [
        {
            "input": str(outcome.source),
            "output": outcome.target and str(outcome.target),
            "status": outcome.status,
            "error": outcome.error,
            "notes": outcome.notes,
            "seconds": round(outcome.seconds, 3),
        }
        for outcome in sorted(outcomes, key=lambda outcome: outcome.source)
    ]
    summary = {"version": __version__, "settings": asdict(settings), "counts": count(outcomes), "files": files}
    return json.dumps(summary, indent=2)
