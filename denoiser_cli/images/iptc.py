"""IPTC records inside Photoshop's resource blocks, which is how JPEG and PNG hold them."""

import struct

_RESOURCE = b"8BIM\x04\x04"


def unwrap(resources: bytes) -> bytes | None:
    start = resources.find(_RESOURCE)
    if start < 0 or len(resources) < start + 12:
        return None
    start += len(_RESOURCE) + (resources[start + len(_RESOURCE)] + 2) // 2 * 2  # past the padded name
    return resources[start + 4 : start + 4 + int.from_bytes(resources[start : start + 4])]


def wrap(records: bytes) -> bytes:
    return _RESOURCE + struct.pack(">HI", 0, len(records)) + records + bytes(len(records) % 2)
