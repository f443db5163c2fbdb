"""What a file holds, by its first bytes, and how it is unpacked and decoded."""

import contextlib
import io
import lzma
import re
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

import bs4
import pyarrow as pa

from subsetopt.core.errors import InputError, nearest, warn
from subsetopt.core.wording import listing

_SIGNATURES = {
    "gzip": rb"\x1f\x8b",
    "bz2": rb"BZh\d1AY&SY",
    "zstd": rb"\x28\xb5\x2f\xfd",
    "xz": rb"\xfd7zXZ",
    "Parquet": rb"PAR1\x15",
    "workbook": rb"PK\x03\x04|\xd0\xcf\x11\xe0",
    "dta": rb"<stata_dta>|[h-s][\x01\x02]\x01",
    "sav": rb"\$FL[23]@",
    "sas7bdat": rb"\0{12}\xc2\xea\x81\x60",
    "xport": rb"HEADER RECORD\*{7}LIB",
}
_UNREAD = {  # formats of data that puremagic cannot name
    "Arrow or Feather": rb"ARROW1\0|FEA1\0",
    "Avro": rb"Obj\x01",
    "HDF5": rb"\x89HDF",
    "MATLAB": rb"MATLAB \d\.\d MAT",
    "NumPy": rb"\x93NUMPY",
    "ORC": rb"ORC\n.?[\0-\x08]",
    "R data": rb"(RD[ABX]\d\n)?X\n\0\0",
}


def format_of(stream: Any, signatures: dict[str, bytes] = _SIGNATURES) -> str | None:
    """Name the format of a buffered stream, which stays where it is."""
    head = stream.peek(32)[:32]
    return next((name for name, signature in signatures.items() if re.match(signature, head)), None)


@contextlib.contextmanager
def unpacked(source: Path | BinaryIO) -> Iterator[Any]:
    """Open a file, or the one that is packed in it, as a buffered stream. A failure to read it becomes a message."""
    name = f"The file {str(source)!r}" if isinstance(source, Path) else "The file"
    try:
        with source.open("rb") if isinstance(source, Path) else io.BufferedReader(io.BytesIO(source.read())) as file:
            yield _unpack(file if file.seekable() else io.BufferedReader(io.BytesIO(file.read())))
    except FileNotFoundError:
        path = Path(str(source))
        neighbours = [str(each) for each in path.parent.glob("*") if each.stem.lower() == path.stem.lower()]
        raise InputError(f"{name} does not exist.{nearest(path, neighbours)}") from None
    except (OSError, EOFError, lzma.LZMAError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{name} cannot be read: {getattr(error, 'strerror', None) or error}.") from error


def _unpack(file: Any) -> Any:
    kind = format_of(file)
    if kind in ("gzip", "bz2", "zstd"):
        return io.BufferedReader(pa.input_stream(file, compression=kind))
    if kind == "xz":
        return lzma.LZMAFile(file)
    try:
        archive = zipfile.ZipFile(file if kind == "workbook" else io.BytesIO())
        names = [name for name in archive.namelist() if not re.search(r"(^|/)(\.|__MACOSX)|/$", name)]
    except (zipfile.BadZipFile, NotImplementedError, ValueError):
        names = None
    if names is None or "mimetype" in names or any(name.startswith("xl/") for name in names):
        file.seek(0)
        return file
    tables = [name for name in names if not re.search(r"(?i)readme|licen[cs]e|\.(md|pdf)$", name)]
    if len(tables) != 1:
        raise InputError(f"The file is a zip archive of {listing(names)}, not of one table. Unpack the one you want.")
    try:
        return archive.open(tables[0])
    except (RuntimeError, ValueError) as error:
        raise InputError(f"The zip archive cannot be unpacked: {error}.") from error


def to_utf8(content: bytes, encoding: str | None) -> bytes:
    """Return the text of a file as UTF-8, with one kind of line end."""
    text, found = _decoded(content, encoding) if content else ("", "utf-8")
    if found is None or "\0" in text or text.startswith("%PDF-"):
        raise _not_text(content)
    if not encoding and not found.startswith("utf"):
        warn(f'The file is read as {found}. If names look wrong, name another code page, such as encoding="cp1250".')
    utf8 = (content if found == "utf-8" else text.encode(errors="replace")).removeprefix("\ufeff".encode())
    return utf8.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in utf8 else utf8


def _decoded(content: bytes, encoding: str | None) -> tuple[str, str | None]:
    """Return the text and its encoding, or None for that if none fits."""
    if not encoding:  # without the two names, the library asks any installed detector, and those garble valid UTF-8
        found = bs4.UnicodeDammit(content, user_encodings=["utf-8", "cp1252"])
        return found.unicode_markup or "", None if found.contains_replacement_characters else found.original_encoding
    try:
        return content.decode(encoding), encoding
    except UnicodeError as error:
        raise InputError(f"The file does not fit encoding={encoding!r}: {error}.") from error


def _not_text(content: bytes) -> InputError:
    import puremagic  # slow to import

    name = format_of(io.BufferedReader(io.BytesIO(content)), _UNREAD)
    with contextlib.suppress(puremagic.PureError):
        name = name or puremagic.magic_string(content)[0].name
    if not name and 0 < content.count(b"\0") < content.count(b"\n"):
        line = content.partition(b"\0")[0].count(b"\n") + 1
        return InputError(f"Line {line} holds a zero byte, which text cannot. Remove it, or export the file again.")
    return InputError(
        f"The file {f'has the format {name!r}, which cannot be read' if name else 'is not Unicode or Western text'}. "
        'Save it as CSV or Parquet or, if it is text, name its encoding, such as encoding="cp1250".'
    )
