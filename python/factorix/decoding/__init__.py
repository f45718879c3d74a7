"""Decoding binary linear codes, classical and quantum."""

from .decoder import Decoder, Decoding

__all__ = ["Decoder", "Decoding"]
