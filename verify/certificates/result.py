"""What a certificate says."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Proof:
    """What one argument establishes about a model, from its weights."""

    length: int | None
    """The model is right on every instance of every length up to this. None: nothing is proved."""
    method: str
    """The argument, in a sentence."""
    obstacle: str | None = None
    """Why the proof goes no further, as a clause. None if it reached the length asked for."""
