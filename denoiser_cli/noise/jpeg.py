"""JPEG artefacts, from the real codec."""

from concurrent.futures import ThreadPoolExecutor
from io import BytesIO

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor

from denoiser_cli.noise.draws import Draws

BLOCK = 16  # pixels in a block of halved chroma
STRIP_ROWS = 8192
FULL_CHROMA_FROM = 94  # lower qualities halve the chroma resolution


def _round_trip(stack: np.ndarray, quality: int) -> np.ndarray:
    """N x H x W x C pictures through one call of the codec, one below the other."""
    strip = stack.reshape(-1, *stack.shape[2:])
    file = BytesIO()
    picture = Image.fromarray(strip[..., 0] if strip.shape[2] == 1 else strip)
    picture.save(file, "JPEG", quality=quality, subsampling=0 if quality >= FULL_CHROMA_FROM else 2)
    return np.asarray(Image.open(file)).reshape(stack.shape)


def jpeg(clean: Tensor, quality: Tensor, draws: Draws) -> Tensor:
    height, width = clean.shape[2:]
    gap = BLOCK if len(clean) > 1 else 0  # keeps a picture's chroma from bleeding into its neighbours in the strip
    padded = F.pad(clean, (0, 0, gap, gap + -height % BLOCK), mode="replicate") if gap else clean
    stored = (padded.clamp(0, 1) * 255).round().byte().permute(0, 2, 3, 1).contiguous().cpu().numpy()
    qualities = quality.flatten().int().cpu().numpy()

    def compress(members: np.ndarray) -> None:
        stored[members] = _round_trip(stored[members], int(qualities[members[0]]))

    per_strip = max(STRIP_ROWS // stored.shape[1], 1)
    groups = [np.flatnonzero(qualities == level) for level in np.unique(qualities)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(compress, [g[i : i + per_strip] for g in groups for i in range(0, len(g), per_strip)]))
    return torch.from_numpy(stored).to(clean.device).permute(0, 3, 1, 2)[..., gap : gap + height, :width] / 255
