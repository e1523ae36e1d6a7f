"""Finding which noisy picture belongs to which clean one."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from denoiser_cli.errors import DenoiserError
from denoiser_cli.images import find_pictures, read_size

# Words by which public sets and denoisers tell the two halves apart: `toy_real.JPG`, `0001_GT_SRGB_010.PNG`.
NOISY_MARKS = {"noisy", "real", "denoised"}
CLEAN_MARKS = {"clean", "mean", "gt"}
MOST_FAULTS_NAMED = 20


@dataclass(frozen=True)
class Pair:
    name: str  # the clean picture's path inside its folder, with forward slashes
    noisy: Path
    clean: Path


def pair_folders(folder: Path) -> tuple[Path, Path] | None:
    """Where the noisy and the clean halves lie if `folder` holds pairs: in `noisy/` and `clean/`, or side by side."""
    if not folder.is_dir():
        return None
    noisy, clean = _split_by_mark(_names(folder))
    children = {child.name.casefold(): child for child in folder.iterdir() if child.is_dir()}
    if "noisy" in children and "clean" in children:
        return children["noisy"], children["clean"]
    return (folder, folder) if set(map(_unmarked, noisy)) & set(map(_unmarked, clean)) else None


def match_pairs(noisy_dir: Path, clean_dir: Path, clean_files: Iterable[Path] | None = None) -> list[Pair]:
    """Every pair, in order of name. One error names the pictures that are unmatched, ambiguous or of another size.

    Equal names match first, then names that differ in extension or letter case, then names that differ in marks.
    `clean_files` narrows the clean side to these files of its folder.
    """
    noisy, clean = _names(noisy_dir), _names(clean_dir)
    if clean_files is not None:
        clean = [path.relative_to(clean_dir) for path in clean_files]
    elif noisy_dir.samefile(clean_dir):
        noisy, clean = _split_by_mark(noisy)
    pairs = []
    for key in (Path.as_posix, _folded, _unmarked):
        groups = _grouped(noisy, clean, key)
        noisy, clean = [], []
        for noisy_group, clean_group in groups:
            if len(noisy_group) == len(clean_group) == 1:
                pairs.append(Pair(clean_group[0].as_posix(), noisy_dir / noisy_group[0], clean_dir / clean_group[0]))
            else:
                noisy += noisy_group
                clean += clean_group
    faults = [
        _match_fault([noisy_dir / name for name in noisy_group], [clean_dir / name for name in clean_group])
        for noisy_group, clean_group in _grouped(noisy, clean, _unmarked)
    ]
    faults += filter(None, map(_size_fault, pairs))
    if faults:
        more = f"; and {len(faults) - MOST_FAULTS_NAMED} more" if len(faults) > MOST_FAULTS_NAMED else ""
        raise DenoiserError("; ".join(faults[:MOST_FAULTS_NAMED]) + more)
    if not pairs:
        raise DenoiserError(f"{noisy_dir} and {clean_dir}: no pictures found")
    return sorted(pairs, key=lambda pair: pair.name)


def _names(folder: Path) -> list[Path]:
    if not folder.is_dir():
        raise DenoiserError(f"{folder}: no such folder")
    return [path.relative_to(folder) for path in find_pictures(folder)]


def _folded(name: Path) -> str:
    return unicodedata.normalize("NFC", name.with_suffix("").as_posix()).casefold()


def _words(name: Path) -> list[str]:
    return re.split(r"[-_. /]", _folded(name))


def _unmarked(name: Path) -> str:
    return " ".join(word for word in _words(name) if word not in NOISY_MARKS | CLEAN_MARKS)


def _split_by_mark(names: Iterable[Path]) -> tuple[list[Path], list[Path]]:
    """The noisy and the clean names of a folder that holds both. The last mark decides; no mark means clean."""
    noisy: list[Path] = []
    clean: list[Path] = []
    for name in names:
        marks = [word for word in _words(name) if word in NOISY_MARKS | CLEAN_MARKS]
        if "denoised" not in marks:  # what `denoise` left beside its input is neither half
            (noisy if marks and marks[-1] in NOISY_MARKS else clean).append(name)
    return noisy, clean


def _grouped(noisy: list[Path], clean: list[Path], key: Callable[[Path], str]) -> list[tuple[list[Path], list[Path]]]:
    groups: dict[str, tuple[list[Path], list[Path]]] = defaultdict(lambda: ([], []))
    for side, names in enumerate((noisy, clean)):
        for name in names:
            groups[key(name)][side].append(name)
    return list(groups.values())


def _match_fault(noisy: list[Path], clean: list[Path]) -> str:
    names = ", ".join(map(str, noisy + clean))
    if noisy and clean:
        return f"{names}: ambiguous, cannot tell which belong together"
    return f"{names}: unmatched, no picture of that name on the other side"


def _size_fault(pair: Pair) -> str | None:
    try:
        noisy, clean = ("x".join(map(str, read_size(path)[::-1])) for path in (pair.noisy, pair.clean))
    except DenoiserError as error:
        return str(error)
    return None if noisy == clean else f"{pair.noisy}: size {noisy} differs from {clean} of {pair.clean}"
