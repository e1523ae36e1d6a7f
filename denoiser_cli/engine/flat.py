"""Leaving areas of one exact colour alone: they hold no noise, so any change to them is the network's own error."""

from collections.abc import Callable
from itertools import product

import numpy as np


def _with_neighbours(cells: np.ndarray) -> list[np.ndarray]:
    """N x rows x columns x ... `cells`, moved by up to one cell each way."""
    rows, columns = cells.shape[1:3]
    padded = np.pad(cells, [(0, 0), (1, 1), (1, 1), *[(0, 0)] * (cells.ndim - 3)], "edge")
    return [padded[:, y : y + rows, x : x + columns] for y, x in product(range(3), repeat=2)]


def sparing_flat(network: Callable[[np.ndarray], np.ndarray], multiple: int, tiles: np.ndarray) -> np.ndarray:
    """The network's result, but the input in each cell that has one colour together with the eight around it."""
    result = network(tiles)
    side = max(size for size in range(1, 9) if multiple % size == 0)
    count, height, width, channels = tiles.shape
    cells = tiles.reshape(count, height // side, side, width // side, side, channels).swapaxes(2, 3)

    corners = np.ascontiguousarray(cells[:, :, :, 0, 0])
    uniform = corners[..., 0] == cells[:, :, :, -1, -1, 0]  # a cheap first test, which few noisy cells pass
    uniform[uniform] = (cells[uniform] == corners[uniform][:, None, None]).all((1, 2, 3))
    flat = np.logical_and.reduce(_with_neighbours(uniform))
    if flat.any():
        flat &= np.logical_and.reduce([moved == corners for moved in _with_neighbours(corners)]).all(3)
        result = np.ascontiguousarray(result)
        result.reshape(cells.swapaxes(2, 3).shape).swapaxes(2, 3)[flat] = corners[flat][:, None, None]
    return result
