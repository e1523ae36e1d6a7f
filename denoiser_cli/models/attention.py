"""Window attention with a relative position bias, shared by HWformer and DMET. Tokens are B x H x W x length."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

BLOCKED = -1e4  # the bias that leaves a key out. The papers' -100 leaves denormals, which CPUs are slow at


def to_windows(tokens: Tensor, side: int) -> Tensor:
    """B x H x W x L -> (B * windows) x side x side x L."""
    batch, height, width, length = tokens.shape
    cut = tokens.reshape(batch, height // side, side, width // side, side, length)
    return cut.transpose(2, 3).reshape(-1, side, side, length)


def from_windows(windows: Tensor, height: int, width: int) -> Tensor:
    _, side, _, length = windows.shape
    grid = windows.reshape(-1, height // side, width // side, side, side, length)
    return grid.transpose(2, 3).reshape(-1, height, width, length)


class WindowAttention(nn.Module):
    """Attends within windows of `side` x `side` tokens, then projects."""

    index: Tensor

    def __init__(self, length: int, heads: int, side: int, scale: float = 0) -> None:
        super().__init__()
        self.heads, self.side, self.scale = heads, side, scale or (length // heads) ** -0.5
        self.proj = nn.Linear(length, length)
        self.relative_position_bias_table = nn.Parameter(torch.randn((2 * side - 1) ** 2, heads) * 0.02)
        place = torch.arange(side)
        place = (place[:, None] * (2 * side - 1) + place).flatten()
        self.register_buffer("index", place[:, None] - place + place[-1], persistent=False)

    def attend(self, query: Tensor, key: Tensor, value: Tensor, blocked: Tensor | None = None) -> Tensor:
        """Each is windows x side x side x L; `blocked` is windows x 1 x queries x keys."""
        shape = query.shape
        query, key, value = (
            part.reshape(shape[0], self.side**2, self.heads, -1).transpose(1, 2) for part in (query, key, value)
        )
        bias = self.relative_position_bias_table.T[None, :, self.index].to(value.dtype).contiguous()
        bias = bias if blocked is None else torch.where(blocked, BLOCKED, bias)
        if bias.requires_grad and bias.is_cpu:  # the CPU has no fused kernel for that, and falls back to float32
            mixed = ((query * self.scale) @ key.mT + bias).softmax(-1) @ value
        else:
            mixed = F.scaled_dot_product_attention(query, key, value, attn_mask=bias, scale=self.scale)
        return self.proj(mixed.transpose(1, 2).reshape(shape))


class ShiftedAttention(WindowAttention):
    """Self-attention over a whole token grid, whose windows may be moved by half their side along either axis."""

    def __init__(
        self, length: int, heads: int, side: int, shift: tuple[bool, bool], wrap_mask: bool = True, drop_keys: float = 0
    ) -> None:
        super().__init__(length, heads, side)
        self.qkv = nn.Linear(length, 3 * length)
        self.shift = (shift[0] * (side // 2), shift[1] * (side // 2))  # along the height and the width
        self.wrap_mask, self.drop_keys = wrap_mask, drop_keys

    def forward(self, tokens: Tensor) -> Tensor:
        _, height, width, _ = tokens.shape
        if any(self.shift):
            tokens = tokens.roll((-self.shift[0], -self.shift[1]), (1, 2))
        query, key, value = self.qkv(to_windows(tokens, self.side)).chunk(3, -1)
        tokens = from_windows(self.attend(query, key, value, self._blocked(tokens)), height, width)
        return tokens.roll(self.shift, (1, 2)) if any(self.shift) else tokens

    def _blocked(self, tokens: Tensor) -> Tensor | None:
        batch, height, width, _ = tokens.shape
        device, count = tokens.device, self.side**2
        blocked = None
        if self.wrap_mask and any(self.shift):
            rows = torch.arange(height, device=device) >= height - self.shift[0]
            columns = torch.arange(width, device=device) >= width - self.shift[1]
            region = (2 * rows[:, None] + columns).expand(batch, -1, -1)
            region = to_windows(region[..., None], self.side).reshape(-1, 1, 1, count)
            blocked = region != region.transpose(2, 3)
        if self.training and self.drop_keys:
            dropped = torch.rand(batch * height * width // count, 1, 1, count, device=device) < self.drop_keys
            dropped = dropped & ~torch.eye(count, dtype=torch.bool, device=device)
            blocked = dropped if blocked is None else blocked | dropped
        return blocked
