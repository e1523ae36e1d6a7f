"""Camera noise: sensor noise on a Bayer mosaic, carried through a randomly drawn camera's processing.

Only the noise is demosaiced and filtered, so the clean picture stays the exact target.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from denoiser_cli.filters import gaussian_blur
from denoiser_cli.noise.colour import luma, to_linear, to_srgb
from denoiser_cli.noise.draws import Draws

MID_GREY = 0.46  # 18% of white, in sRGB
PROBE_SIDE, PROBE_NOISE = 24, 1e-3
BAND_ROWS, BAND_MARGIN = 256, 16


def _neighbours(plane: Tensor, distance: int) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """The values to the left, right, top and bottom. Reflection keeps the mosaic's pattern."""
    padded, d = F.pad(plane, (distance,) * 4, mode="reflect"), distance
    rows, columns = padded[..., d:-d, :], padded[..., d:-d]
    return rows[..., : -2 * d], rows[..., 2 * d :], columns[..., : -2 * d, :], columns[..., 2 * d :, :]


def _bilinear(sparse: Tensor) -> Tensor:
    """Fill a plane that has one value in each 2 x 2 cell and zeros elsewhere."""
    padded = F.pad(sparse, (1, 1, 1, 1), mode="reflect")
    rows = padded[..., 1:-1] + (padded[..., :-2] + padded[..., 2:]) / 2
    return rows[..., 1:-1, :] + (rows[..., :-2, :] + rows[..., 2:, :]) / 2


class _Camera:
    """One set of processing choices per sample."""

    def __init__(self, sigma: Tensor, draws: Draws) -> None:
        uniform, chance = draws.uniform, draws.chance
        # Strong noise mostly comes from a plain raw conversion: a camera's own JPEG reduces it, and sharpens.
        raw_look = uniform(0, 1) < (0.1 + sigma / 35).clamp(max=0.8)
        self.processed = processed = ~raw_look
        self.s_curve = chance(0.6) & processed
        self.gains = torch.cat([uniform(1.3, 2.5), uniform(1, 1), uniform(1.3, 2.5)], 1)
        self.saturation = uniform(1.2, 2.3)
        self.mosaic_start = chance(0.5), chance(0.5)  # a network with a stride would come to rely on a fixed one
        self.crosstalk = torch.cat([uniform(0.1, 0.3), uniform(0.5, 1.2), uniform(0.1, 0.3)], 1)
        self.crosstalk /= self.crosstalk.sum(1, keepdim=True)
        self.read_floor = draws.log_uniform(0.001, 0.15)  # the light whose shot noise equals the read noise
        self.clips_black = chance(0.3) & raw_look
        self.linear, self.directional = chance(0.4), chance(0.55)
        self.correction = uniform(0.4, 1.5).clamp(max=1) * ~(self.linear & chance(0.2))  # linear with none is bilinear
        self.opposite_gain = uniform(0.6, 1.1)  # how much of a blue pixel's detail a linear method gives to red
        self.refinement = uniform(0.4, 1.2) * (chance(0.5) & ~self.linear)
        self.luma_blur = uniform(0.15, 1.1) * processed
        self.chroma_blur = uniform(0.5, 3.2) * processed + uniform(0.3, 1.2) * (raw_look & chance(0.2))
        self.chroma_gain = torch.where(processed, draws.log_uniform(0.35, 1.6), 1)
        self.chroma_gain *= torch.where(chance(0.15), uniform(0, 0.3), 1)  # raw developers remove colour noise unasked
        self.coarse_blur = uniform(1.0, 3.0)
        self.fine_share = torch.where(processed & chance(0.6), uniform(0.3, 1.5), 1)  # above 1 sharpens
        self.coring = uniform(0, 1.5) * (processed & chance(0.3))
        self.edge_noise = uniform(0, 1.2) * (processed & chance(0.4))

    def _bayer(self, like: Tensor) -> Tensor:
        """B x 3 x H x W: which colour each pixel records."""
        rows, columns, colours = (torch.arange(size, device=like.device) for size in (*like.shape[2:], 3))
        down, across = self.mosaic_start
        return ((rows[:, None] + down) % 2 + (columns + across) % 2 == colours[:, None, None]).to(like.dtype)

    def _saturate(self, rgb: Tensor, amount: Tensor) -> Tensor:
        """The colour matrix, or with 1 / saturation its inverse."""
        grey = (rgb * self.crosstalk).sum(1, keepdim=True)
        return grey + amount * (rgb - grey)

    def _demosaic(self, noise: Tensor, scene: Tensor, bayer: Tensor) -> Tensor:
        """Linear, after Malvar, He and Cutler; or after Hamilton and Adams, with red and blue following green."""
        left, right, up, down = _neighbours(noise, 1)
        far_left, far_right, far_up, far_down = _neighbours(noise, 2)
        bend_across = self.correction * (2 * noise - far_left - far_right) / 4
        bend_along = self.correction * (2 * noise - far_up - far_down) / 4
        across, along = (left + right) / 2 + bend_across, (up + down) / 2 + bend_along
        left, right, up, down = _neighbours(scene + noise, 1)
        prefers_across = gaussian_blur((up - down).abs() - (left - right).abs(), 1.0, radius=1) > 0
        between = torch.lerp(along, across, torch.where(self.directional & ~self.linear, prefers_across.float(), 0.5))
        green = torch.lerp(between, noise, bayer[:, 1:2])

        guide, own = green * ~self.linear, bayer[:, ::2]
        gain = self.opposite_gain * own.flip(1) + 0.625 * bayer[:, 1:2]
        differences = guide - green + _bilinear((noise - guide) * own) + (bend_across + bend_along) * self.linear * gain
        # Against false colour, smooth the differences and derive green anew. Each pixel's own noise then turns grey.
        differences = gaussian_blur(differences, self.refinement, radius=1)
        green = noise - (differences * own).sum(1, keepdim=True)
        red, blue = (green + differences).split(1, 1)
        return torch.cat([red, green, blue], 1)

    def _reduce(self, noise: Tensor) -> Tensor:
        """What in-camera noise reduction and sharpening leave."""
        grain = luma(noise)
        blotches = gaussian_blur((noise - grain)[:, ::2], self.chroma_blur, radius=8) * self.chroma_gain
        grain = gaussian_blur(grain, self.luma_blur, radius=2)
        coarse = gaussian_blur(grain, self.coarse_blur, radius=6)
        fine = grain - coarse
        size = fine.abs()
        fine = fine * size / (size + self.coring * size.mean((2, 3), keepdim=True) + 1e-12)
        red, blue = blotches.split(1, 1)
        return coarse + self.fine_share * fine + torch.cat([red, -(0.299 * red + 0.114 * blue) / 0.587, blue], 1)

    def _shown(self, linear: Tensor) -> Tensor:
        shown = to_srgb(linear.clamp(0, 1))
        return torch.where(self.s_curve, shown * shown * (3 - 2 * shown), shown)

    def noise(self, clean: Tensor, white_noise: Tensor) -> Tensor:
        """What a shot of `clean` differs by, given the noise that each sensor pixel would have at white."""
        toned = torch.where(self.s_curve, 0.5 - ((1 - 2 * clean).asin() / 3).sin(), clean)
        linear, bayer = to_linear(toned), self._bayer(clean)
        scene = (self._saturate(linear, 1 / self.saturation) * bayer).sum(1, keepdim=True)
        gain = (self.gains * bayer).sum(1, keepdim=True)
        noise = white_noise * (gain * (scene + gain * self.read_floor)).sqrt()
        noise = torch.where(self.clips_black, noise.maximum(-scene), noise)
        noise = self._saturate(self._demosaic(noise, scene, bayer), self.saturation)
        shot = self._shown(linear + noise)
        # Under a tone curve, noise shifts the mean. A camera reduces it before that, and so shows no such shift.
        noise = torch.where(self.processed, (shot - self._shown(linear - noise)) / 2, shot - clean)
        left, right, up, down = _neighbours(luma(clean), 2)
        edges = (((left - right).abs() + (up - down).abs()) * 8).clamp(max=1)  # where cameras smooth least
        return self._reduce(noise) * (1 + self.edge_noise * edges)


def camera(clean: Tensor, sigma: Tensor, draws: Draws) -> Tensor:
    channels, height, width = clean.shape[1:]
    model = _Camera(sigma, draws)

    def noise(picture: Tensor, white_noise: Tensor) -> Tensor:
        colour = model.noise(picture.clamp(0, 1).expand(-1, 3, -1, -1), white_noise)
        return colour if channels == 3 else luma(colour)

    # Each camera passes on another share of the sensor's noise: measure it on a grey card.
    probe = draws.normal(1, PROBE_SIDE, PROBE_SIDE) * PROBE_NOISE
    response = (
        noise(torch.full_like(probe, MID_GREY), probe).square().mean((1, 2, 3), keepdim=True).sqrt() / PROBE_NOISE
    )

    noisy = F.pad(clean, (0, max(3 - width, 0), 0, max(3 - height, 0)), mode="replicate")
    white_noise = draws.normal(1, *noisy.shape[2:]) * (sigma / 255 / response)
    bands = []
    for top in range(0, height, BAND_ROWS):  # a large photo would need 150 bytes a pixel in one piece
        rows = slice(max(top - BAND_MARGIN, 0), top + BAND_ROWS + BAND_MARGIN)
        band = noisy[:, :, rows] + noise(noisy[:, :, rows], white_noise[:, :, rows])
        bands.append(band[:, :, top - rows.start :][:, :, :BAND_ROWS])
    return torch.cat(bands, 2)[..., :height, :width]
