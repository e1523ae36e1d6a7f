"""Sizes that must lie on a grid."""


def round_up(size: int, multiple: int) -> int:
    return -(-size // multiple) * multiple
