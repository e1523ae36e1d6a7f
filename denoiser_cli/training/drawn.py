"""Generated pictures, for what photographs seldom show: hard edges, repetition, text, stars and flat colour."""

import string

import numpy as np
from numpy.random import Generator
from PIL import Image, ImageDraw, ImageFilter, ImageFont

SIDE = 256
LARGE = 2 * SIDE  # drawn at twice the size and reduced, for smooth edges


def _colour(rng: Generator) -> tuple[int, ...]:
    grey = rng.uniform(-20, 275)
    return tuple(np.clip(grey + rng.normal(0, rng.choice([0, 15, 40, 100]), 3), 0, 255).astype(int).tolist())


def _field(rng: Generator, side: int, cells: int, channels: int = 3) -> np.ndarray:
    """Smooth random values of about unit spread, side x side x channels."""
    planes = rng.normal(size=(channels, cells, cells)).astype(np.float32)
    return np.dstack([np.array(Image.fromarray(one).resize((side, side), Image.Resampling.BICUBIC)) for one in planes])


def _reduced(picture: Image.Image) -> np.ndarray:
    return np.asarray(picture.resize((SIDE, SIDE), Image.Resampling.LANCZOS), np.float32)


def _leaves(rng: Generator) -> np.ndarray:
    """Overlapping shapes with sizes from a power law, which have the statistics of natural pictures."""
    picture = Image.new("RGB", (LARGE, LARGE), _colour(rng))
    pen, count = ImageDraw.Draw(picture), 2500
    palette = np.array([_colour(rng) for _ in range(rng.integers(2, 9))])
    colours = palette[rng.integers(len(palette), size=count)] + rng.normal(0, rng.uniform(5, 35), (count, 1))
    radii = np.minimum(rng.uniform(2, 8) / np.sqrt(rng.uniform(1e-4, 1, count)), 150)
    places, turns = rng.uniform(0, LARGE, (count, 2)), rng.normal(rng.uniform(0, 7), rng.uniform(0.1, 2), count)
    strokes = rng.choice([0, 0.2, 0.9])  # hair, grass, twigs
    for (x, y), radius, turn, colour in zip(places, radii, turns, colours.clip(0, 255).astype(int), strict=True):
        fill, kind = tuple(colour.tolist()), rng.random()
        if kind < strokes:
            end = (x + 6 * radius * np.cos(turn), y + 6 * radius * np.sin(turn))
            pen.line([(x, y), end], fill, width=int(1 + radius / 4))
        elif kind > 0.6:
            pen.regular_polygon((x, y, radius), int(rng.integers(3, 6)), turn * 57, fill)
        else:
            pen.circle((x, y), radius, fill)
    return _reduced(picture) * (1 + 0.08 * _field(rng, SIDE, 12, 1))


def _facade(rng: Generator) -> np.ndarray:
    """Repeated motifs in perspective: windows, bricks, stripes, weaves."""
    wall = np.empty((2 * LARGE, 2 * LARGE, 3), np.uint8)
    for band in range(3):
        height, width = np.exp(rng.uniform(np.log(6), np.log(70), 2)).astype(int)
        motif = np.full((height, width, 3), _colour(rng), np.uint8)
        for _ in range(rng.integers(1, 6)):
            (top, bottom), (left, right) = (np.sort(rng.integers(0, size, 2)) for size in (height, width))
            motif[top : bottom + 1, slice(None) if rng.random() < 0.4 else slice(left, right + 1)] = _colour(rng)
        start = rng.integers(LARGE // 2, 3 * LARGE // 2) if band else 0
        wall[start:] = np.tile(motif, (len(wall) // height + 1, len(wall) // width + 1, 1))[
            start : 2 * LARGE, : 2 * LARGE
        ]
    turn = rng.uniform(0, 2 * np.pi) if rng.random() < 0.6 else rng.normal(0, 0.05)
    cos, sin, middle = np.cos(turn), np.sin(turn), LARGE / 2
    view = (cos, -sin, LARGE - middle * (cos - sin), sin, cos, LARGE - middle * (sin + cos), *rng.uniform(0, 6e-4, 2))
    seen = Image.fromarray(wall).transform((LARGE, LARGE), Image.Transform.PERSPECTIVE, view, Image.Resampling.BILINEAR)
    shade = 1 + 0.15 * _field(rng, SIDE, 4, 1) + rng.uniform(0, 0.04) * _field(rng, SIDE, 48, 1)
    return _reduced(seen) * shade * rng.uniform(0.5, 1)


def _page(rng: Generator) -> np.ndarray:
    """Text and line art, pixel-sharp as on a screen."""
    picture = Image.new("RGB", (SIDE, SIDE), _colour(rng) if rng.random() < 0.6 else "white")
    pen, top = ImageDraw.Draw(picture), 0
    pen.fontmode = "L" if rng.random() < 0.8 else "1"
    for _ in range(rng.integers(0, 12)):
        xs, ys = np.sort(rng.integers(0, SIDE, (2, 2))).tolist()
        shape = (pen.rectangle, pen.ellipse, pen.line)[rng.integers(3)]
        shape((xs[0], ys[0], xs[1], ys[1]), _colour(rng))
    size, ink = int(rng.integers(8, 30)), _colour(rng) if rng.random() < 0.6 else "black"
    font = ImageFont.load_default(size)
    while top < SIDE:
        letters = rng.choice(list(string.ascii_lowercase * 3 + string.printable[:80] + " " * 25), 60)
        pen.text((int(rng.integers(-10, 40)), top), "".join(letters), ink, font)
        top += int(size * rng.uniform(1.1, 2))
    return np.asarray(picture, np.float32)


def _stars(rng: Generator) -> np.ndarray:
    count = int(np.exp(rng.uniform(3, 6.5)))
    sky = np.zeros((LARGE, LARGE, 3), np.uint8)
    light = np.exp(rng.uniform(rng.uniform(3, 5), 5.8, (count, 1))) * rng.uniform(0.8, 1, (count, 3))
    sky[tuple(rng.integers(0, LARGE, (2, count)))] = light.clip(0, 255)
    spread = rng.uniform(0.7, 2.2)
    points = Image.fromarray(sky).filter(ImageFilter.MaxFilter(3)).filter(ImageFilter.GaussianBlur(spread))
    glow = rng.uniform(0, 30) + rng.uniform(0, 12, 3) + rng.uniform(0, 8) * _field(rng, SIDE, 6, 1)
    pinpoints = sky[:SIDE, :SIDE] * 1.0 + sky[SIDE:, SIDE:]  # lone pixels, told from salt noise by their setting
    soft = rng.random() < 0.5
    stars = _reduced(points) * (1 + spread**2 / 2) * soft + pinpoints * (not soft or rng.random() < 0.5)
    return stars + glow * (rng.random() < 0.8)


def _plain(rng: Generator) -> np.ndarray:
    """A flat colour or a gentle gradient."""
    return np.array(_colour(rng)) + _field(rng, SIDE, 2) * rng.choice([0, 0, 5, 25])


_KINDS = [_leaves] * 6 + [_facade] * 7 + [_page] * 2 + [_stars] * 5 + [_plain] * 3


def draw(index: int) -> np.ndarray:
    """Generated picture number `index`, as SIDE x SIDE x 3 uint8."""
    picture = _KINDS[index % len(_KINDS)](np.random.default_rng(index))
    return np.rint(picture.clip(0, 255)).astype(np.uint8)
