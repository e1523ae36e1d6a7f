"""Which files an evaluation reads."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from denoiser_cli.errors import DenoiserError
from denoiser_cli.images import find_pictures
from denoiser_cli.images.pairs import match_pairs


@dataclass(frozen=True)
class Item:
    name: str
    clean: Path
    noisy: Path | None = None
    results: dict[str, Path] = field(default_factory=dict)  # by the folder of another tool's results

    @property
    def files(self) -> list[Path]:
        return [self.clean, *filter(None, [self.noisy]), *self.results.values()]


def find_items(clean: Path, noisy: Path | None, results: Sequence[Path]) -> list[Item]:
    """The clean pictures with their twins. The arguments are all folders or all files."""
    if not clean.exists():
        raise DenoiserError(f"{clean}: no such file or folder")
    if not clean.is_dir():
        return [Item(clean.name, clean, noisy, {path.as_posix(): path for path in results})]
    if noisy:
        items = [Item(pair.name, pair.clean, pair.noisy) for pair in match_pairs(noisy, clean)]
    else:
        items = [Item(path.relative_to(clean).as_posix(), path) for path in find_pictures(clean)]
    if not items:
        raise DenoiserError(f"{clean}: no pictures found")
    for folder in results:
        found = {pair.clean: pair.noisy for pair in match_pairs(folder, clean, [item.clean for item in items])}
        items = [replace(item, results=item.results | {folder.as_posix(): found[item.clean]}) for item in items]
    return items
