"""The decoder as a plug-in of sinter, which samples stim's circuits."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..extras import require
from .decoder import Decoder
from .exact import Bits

_sinter = require("sinter", "sinter")


class _Compiled(_sinter.CompiledDecoder):  # type: ignore[name-defined,misc]
    def __init__(self, decoder: Decoder) -> None:
        self._decoder = decoder

    def decode_shots_bit_packed(self, *, bit_packed_detection_event_data: Bits) -> Bits:
        """Return the observables of each shot, packed as its detectors are."""
        syndromes = np.unpackbits(bit_packed_detection_event_data, 1, self._decoder.num_checks, "little")
        return np.packbits(self._decoder.decode_batch(syndromes), 1, "little")


class SinterDecoder(_sinter.Decoder):  # type: ignore[name-defined,misc]
    """An entry for sinter's ``custom_decoders``, with the options of `Decoder`.

    It takes one thread by default, since sinter runs a process on each processor.
    """

    def __init__(self, **options: Any) -> None:
        self._options: dict[str, Any] = {"threads": 1} | options
        Decoder([[1]], **self._options)  # so that a wrong option fails here, and not in a worker

    def compile_decoder_for_dem(self, *, dem: Any) -> _Compiled:
        """Return the decoder of one detector error model."""
        return _Compiled(Decoder(dem, **self._options))


def decoders() -> dict[str, SinterDecoder]:
    """Return the decoders for sinter's command line: "factorix", and the exact "factorix-jtree"."""
    return {"factorix": SinterDecoder(), "factorix-jtree": SinterDecoder(method="jtree")}
