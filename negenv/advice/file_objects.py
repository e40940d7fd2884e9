"""Reads a scenario or a history that is given as an open file."""

from typing import IO, Any

from negenv.errors import NegenvError
from negenv.utils.io import MAX_BYTES, convert_decoding_errors, validate_file_size

_ZIP_SIGNATURE = b"PK\x03\x04"


def read_file_object(file: IO[Any], encoding: str) -> str | bytes:
    """Return the rest of `file` as text without a byte-order mark or, for a workbook, as bytes."""
    with convert_decoding_errors(getattr(file, "encoding", None) or encoding):
        content = file.read(MAX_BYTES + 1)
        validate_file_size(len(content))
        if not content:  # An empty history is valid, so a file that was already read would go unnoticed.
            raise NegenvError("the file object has nothing left to read. Call `seek(0)` on it")
        if isinstance(content, bytes):
            if content.startswith(_ZIP_SIGNATURE):
                return content
            content = content.decode(encoding)
    return content.removeprefix("\ufeff")
