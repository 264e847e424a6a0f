# Generated from the op registry, core/graph/ops, by `make ops`. Do not edit.

from __future__ import annotations

from ..builder import Builder
from ..convert import given
from ..value import Operand, Value


class Signals(Builder):
    __slots__ = ()

    def stft(
        self,
        x: Operand,
        n_fft: int,
        hop_length: int | None = None,
        win_length: int | None = None,
        window: Operand | None = None,
        *,
        center: bool = True,
        pad_mode: str = "reflect",
        normalized: bool = False,
        onesided: bool = True,
        name: str | None = None,
    ) -> Value:
        """The short-time Fourier transform of `x`, which is (length) or (batch, length).

        The length gives way to (frequencies, frames, 2), with the real and the imaginary part last.
        See docs/reference/ops.md#stft.

        Args:
            n_fft: The length of a frame, up to 8192.
            hop_length: From one frame to the next. By default, a quarter of `n_fft`.
            win_length: By default, `n_fft`. A shorter window lies in the frame's middle.
            window: Multiplies each frame. By default it is all ones.
            center: Pads each end of `x` by half of `n_fft`.
            pad_mode: One of "reflect", "constant" or "replicate".
            normalized: Divides by the square root of `n_fft`.
            onesided: Gives only the first `n_fft / 2 + 1` frequencies.
        """
        return self._apply(
            "stft",
            [x, window],
            name,
            n_fft=n_fft,
            center=center,
            pad_mode=pad_mode,
            normalized=normalized,
            onesided=onesided,
            **given(hop_length=hop_length, win_length=win_length),
        )
