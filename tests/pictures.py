"""Pictures for the tests of files and values, made with other libraries than the code under test."""

import io

import numpy as np
from PIL import Image, ImageCms

ICC = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
XMP = b'<x:xmpmeta xmlns:x="adobe:ns:meta/"><title>Caf\xc3\xa9</title></x:xmpmeta>'
IPTC = b"\x1c\x02\x05\x00\x07Harbour"
ORIENTATION, MAKE, EXIF_DIRECTORY, GPS_DIRECTORY, ISO = 274, 271, 34665, 34853, 34855


def scene(height=96, width=128, channels=3):
    """Smooth shading and a few edges, from 0.15 to 0.85."""
    y, x = np.mgrid[:height, :width] / max(height, width)
    layers = [
        0.5 + 0.25 * np.sin(5 * x + 3 * y + shift / 2) + 0.1 * np.sign(np.sin(17 * y)) for shift in range(channels)
    ]
    return np.dstack(layers)


def noisy(seed=0, height=96, width=128, channels=3, sigma=15):
    values = scene(height, width, channels) * 255 + np.random.default_rng(seed).normal(
        0, sigma, (height, width, channels)
    )
    return values.round().clip(0, 255).astype(np.uint8)


def random_samples(shape, dtype, seed=0):
    random = np.random.default_rng(seed)
    if np.dtype(dtype).kind == "f":
        return random.normal(0, 100, shape).astype(dtype)
    return random.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)


def camera_exif(orientation=6):
    exif = Image.Exif()
    exif[ORIENTATION], exif[MAKE] = orientation, "Acme"
    exif.get_ifd(EXIF_DIRECTORY)[ISO] = 6400
    exif.get_ifd(GPS_DIRECTORY)[1] = "N"
    return exif


def save_photo(path, seed=0, **options):
    """A small noisy picture, in the format that the name says unless `format` is given."""
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(noisy(seed, 40, 56)).save(path, **options)
    return path


def save_tagged_jpeg(path, orientation=6, **options):
    resources = b"Photoshop 3.0\x008BIM\x04\x04\0\0" + len(IPTC).to_bytes(4) + IPTC
    extra = b"\xff\xed" + (len(resources) + 2).to_bytes(2) + resources
    tags = {"exif": camera_exif(orientation), "icc_profile": ICC, "xmp": XMP, "dpi": (300, 300), "extra": extra}
    return save_photo(path, **tags, **options)


def opened(path):
    return Image.open(io.BytesIO(path.read_bytes()))


def psnr(a, b):
    return -10 * np.log10(np.mean((np.asarray(a, float) - b) ** 2) + 1e-30)
