"""The text in a file, which may be packed. Too much is refused before it is read."""

import codecs
import contextlib
import gzip
import io
import mmap
import os
import re
import sys
import zipfile
from collections.abc import Iterator
from typing import Any

from ..._base.errors import InputError
from .delimited import check_table_size
from .sheet import listing

#: The limit on a file of text, once it is unpacked.
MAX_TEXT_BYTES = 2 << 30
_CHUNK_BYTES = 1 << 24
#: Nothing unpacks to more than this many times its size.
_GREATEST_RATIO = 1032
#: The ten bytes with which a member of a gzip file begins. Chance gives them once in 2 TB.
_GZIP_MEMBER = re.compile(rb"\x1f\x8b\x08[\0\4\x08]....[\0\2\4][\0-\x13\xff]", re.DOTALL)


def check_length(size: int, otherwise: str = "") -> None:
    """Refuse so many bytes of text if they are past the limit, or cannot fit in memory."""
    if size > MAX_TEXT_BYTES:
        raise InputError(f"it is past the limit of 2 GiB of text{otherwise}; use Parquet")
    check_table_size(size, rows=0, width=1)


def _stated_size(file: Any) -> int:
    """What a gzip file unpacks to. Each of its members ends in its own size."""
    with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        ends = [found.start() for found in _GZIP_MEMBER.finditer(data, 4)]
        return sum(int.from_bytes(data[end - 4 : end], "little") for end in [*ends, len(data)])


def _only_member(archive: zipfile.ZipFile) -> zipfile.ZipInfo:
    members = [
        member
        for member in archive.infolist()
        if not member.is_dir() and not re.search(r"(^|/)(\.[^/.]|__MACOSX)", member.filename)
    ]
    if len(members) != 1:
        names = listing([member.filename for member in members], 5) or "no file"
        raise InputError(f"it holds {names}; unpack it, and give the one file that you mean")
    if members[0].flag_bits & 1:
        raise InputError("it needs a password; unpack it first")
    return members[0]


def unpacked_name(source: str) -> str:
    """The name of what a file holds, whose ending says which format that is."""
    if not source.lower().endswith(".zip"):
        return re.sub(r"(?i)\.gz$", "", source)
    with zipfile.ZipFile(source) as archive:
        return _only_member(archive).filename


@contextlib.contextmanager
def _opened(source: str) -> Iterator[Any]:
    if source == "-":
        yield sys.stdin.buffer
        return
    size = os.path.getsize(source)
    check_length(size)
    with open(source, "rb") as file:
        if source.lower().endswith(".zip"):
            archive = zipfile.ZipFile(file)
            check_length(_only_member(archive).file_size)
            yield archive.open(_only_member(archive))
        elif source.lower().endswith(".gz"):
            if _GREATEST_RATIO * size > MAX_TEXT_BYTES:
                check_length(_stated_size(file), ", or is cut short")
            yield gzip.GzipFile(fileobj=file)
        else:
            yield file


def read_text(source: str, encoding: str) -> bytes:
    """A file's text as UTF-8, or that of standard input for `-`."""
    gathered = io.BytesIO()
    with _opened(source) as file:
        for chunk in codecs.iterdecode(iter(lambda: file.read(_CHUNK_BYTES), b""), encoding):
            if "\0" in chunk:
                raise InputError(
                    "it holds NUL characters; name its encoding, as in --encoding utf-16"
                )
            gathered.write(chunk.encode())
            check_length(gathered.tell())
    return gathered.getvalue()
