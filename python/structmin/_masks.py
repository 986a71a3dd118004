"""Masks of a padded batch, and the signs that one was meant in another way."""

import warnings

from torch import Tensor

MEANING = "a mask is 1 where a position counts and 0 elsewhere"
ADDITIVE = "If it is added to scores, as in attention, pass mask == 0"


def flags(mask: Tensor) -> Tensor:
    """Of a mask with a row for each example."""
    on = mask.bool()
    if on.dtype != mask.dtype and mask.numel() > 0:
        if (others := mask[on & (mask != 1)]).numel() > 0:
            raise ValueError(f"{MEANING}, but this has {others[0].item()}. {ADDITIVE}")
        if not on.any():
            raise ValueError(f"{MEANING}, but this has only 0. {ADDITIVE}")
    if on.numel() > 0 and is_padded_at_the_end(~on) and not on.any(1).all():
        message = f"{MEANING}, but this is on only where padding would be: is it inverted?"
        warnings.warn(message, stacklevel=4)
    return on


def has_gaps(on: Tensor) -> bool:
    """Whether a position that counts follows one that does not."""
    return bool((on[:, 1:] > on[:, :-1]).any())


def is_padded_at_the_end(on: Tensor) -> bool:
    return bool(on[:, :1].all()) and not has_gaps(on)


def check_length_first(mask: Tensor) -> None:
    on = mask.bool()
    if on.ndim == 2 and is_padded_at_the_end(on) and not is_padded_at_the_end(on.T):
        message = "the mask looks like batch × length, but is read as length × batch"
        warnings.warn(f"{message}: is batch_first=True missing?", stacklevel=3)
