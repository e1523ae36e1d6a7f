"""Scores as tables: a summary for people, and one row per picture for programs."""

import csv
import io
import re
from dataclasses import dataclass, replace

from denoiser_cli.evaluation.scores import AVERAGED, Scores

SUMMARY_COLUMNS = {
    "psnr": ("PSNR", ".2f"),
    "input_psnr": ("Input PSNR", ".2f"),
    "ssim": ("SSIM", ".4f"),
    "input_ssim": ("Input SSIM", ".4f"),
    "ciede2000": ("CIEDE2000", ".2f"),
    "input_ciede2000": ("Input CIEDE2000", ".2f"),
}
CSV_NUMBERS = (*AVERAGED, "megapixels", "seconds")
TEXT_COLUMNS = 3  # the summary's first columns hold names, the rest numbers


@dataclass(frozen=True)
class Summary:
    header: list[str]
    rows: list[list[str]]


def summary(scores: Scores, per_picture: bool = False) -> Summary:
    """One row for each model on each case, or for each of its pictures, without the columns that no row fills."""
    results = scores.results
    if per_picture:
        results = [replace(result, images=[image]) for result in results for image in result.images]
    columns = {
        "Model": [result.model for result in results],
        "Case": [result.case for result in results],
        "Pictures": [result.images[0].name if per_picture else str(len(result.images)) for result in results],
    }
    numbers = {title: ([r.mean(key) for r in results], style) for key, (title, style) in SUMMARY_COLUMNS.items()}
    numbers["s/MP"] = [result.seconds_per_megapixel for result in results], ".3f"
    for title, (values, style) in numbers.items():
        if any(value is not None for value in values):
            columns[title] = ["-" if value is None else format(value, style) for value in values]
    return Summary(list(columns), [list(row) for row in zip(*columns.values(), strict=True)])


def to_csv(scores: Scores) -> str:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(["model", "case", "name", *CSV_NUMBERS, "stamp"])
    for result in scores.results:
        for image in result.images:
            names = map(_spreadsheet_text, (result.model, result.case, image.name))
            writer.writerow([*names, *(getattr(image, number) for number in CSV_NUMBERS), scores.stamp])
    return text.getvalue()


def to_markdown(scores: Scores) -> str:
    table = summary(scores)
    rule = ["---"] * TEXT_COLUMNS + ["---:"] * (len(table.header) - TEXT_COLUMNS)
    rows = [[*map(_markdown_text, row[:TEXT_COLUMNS]), *row[TEXT_COLUMNS:]] for row in table.rows]
    lines = [f"| {' | '.join(row)} |" for row in (table.header, rule, *rows)]
    lines += ["", *(f"- {topic}: {text}" for topic, text in scores.protocol_text.items())]
    if not scores.passed:
        lines += ["", "**Failed**", "", *(f"- {_markdown_text(line)}" for line in scores.failures + scores.misses)]
    return "\n".join([*lines, "", f"<!-- {scores.stamp} -->", ""])


def _spreadsheet_text(text: str) -> str:
    """A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first."""
    return f"'{text}" if re.match(r"[\t\r\n]|\s*[-=+@]", text) else text


def _markdown_text(text: str) -> str:
    """On one line, with every sign escaped that could start markup, a list or a link."""
    signs = r"[\\`*\[\]<>|~&!#$@]|(?<![^\W_])_|_(?![^\W_])|:(?=//|\w+:)|(?<=www)\.|^[-+]|(?<=\d)[.)](?= )"
    return re.sub(signs, r"\\\g<0>", " ".join(text.split()))
