"""The text of one token, also if it holds only a part of a character."""

from transformers.convert_slow_tokenizer import bytes_to_unicode

from ropeproof.verify.models.opened import Tokenizer

BYTES = {sign: byte for byte, sign in bytes_to_unicode().items()}
"""How byte-level vocabularies spell bytes. Others write `<0xE7>`, which this leaves as it is."""


def token_name(token: int, tokenizer: Tokenizer) -> str:
    """Bytes that make no whole character are escaped, as in `\\xe7`."""
    text = str(tokenizer.decode([token], clean_up_tokenization_spaces=False))
    piece = str(tokenizer.convert_ids_to_tokens(token))
    if "\ufffd" not in text or not set(piece) <= BYTES.keys():
        return text
    return bytes(BYTES[sign] for sign in piece).decode(errors="backslashreplace")
