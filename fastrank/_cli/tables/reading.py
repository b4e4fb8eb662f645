"""A file of any supported format as a sheet. The ending of its name says which format it is."""

import codecs
import csv
import os
import zipfile
import zlib

import numpy as np

from ..._base.errors import InputError, shown
from .delimited import delimited_fields
from .layout import ReadOptions
from .sheet import Field, Origin, Sheet, pa
from .trec import trec_fields, trec_kind
from .typed import jsonl_fields, parquet_fields
from .unpacking import read_text, unpacked_name
from .workbook import workbook_fields

_FORMATS = {
    "parquet": ".parquet .parq .pq",
    "workbook": ".xlsx .xlsm",
    "jsonl": ".jsonl .ndjson",
    "archive": ".7z .bz2 .gz .rar .tar .tgz .xz .zip .zst",
    "unknown": ".arrow .dta .feather .h5 .hdf5 .mat .npy .npz .numbers .ods .pickle .pkl .rds .sav "
    ".xls .xlsb",
}
_DAMAGE = (
    EOFError,
    NotImplementedError,
    zipfile.BadZipFile,
    zlib.error,
    csv.Error,
    pa.ArrowException,
)


def format_of(path: str) -> str:
    """A key of `_FORMATS`, or else `"text"`. A folder is taken to hold Parquet files."""
    ending = os.path.splitext(path)[1].lower()
    named = (name for name, endings in _FORMATS.items() if ending in endings.split())
    return "parquet" if os.path.isdir(path) else next(named, "text")


def _fields(source: str, origin: Origin, options: ReadOptions) -> list[Field]:
    name = unpacked_name(source)
    kind, ending = format_of(name), os.path.splitext(name)[1]
    if kind == "unknown":
        raise InputError(f"{ending} is not a format that is read; save it as CSV, Parquet or .xlsx")
    if kind == "archive" or (name != source and kind in ("parquet", "workbook")):
        raise InputError(f"unpack it first; only text may be packed, as .gz or .zip, not {ending}")
    if kind == "parquet":
        return parquet_fields(source, origin)
    if kind == "workbook":
        return workbook_fields(source, origin, options)
    data = read_text(source, options.encoding)
    if data.startswith(codecs.BOM_UTF8) and origin.encoding == "utf-8":
        data, origin = data.removeprefix(codecs.BOM_UTF8), origin._replace(encoding="utf-8-sig")
    if kind == "jsonl":
        return jsonl_fields(data, origin)
    may_be_trec = options.header_row is None and (options.separator or " ") in " \t"
    if may_be_trec and (trec := trec_kind(data, os.path.basename(name))):
        return trec_fields(data, trec, origin)
    return delimited_fields(data, origin, options)


def read_sheet(source: str, options: ReadOptions, joined: bool = False) -> Sheet:
    """Read a file, or standard input for `-`. If it is to be `joined`, messages name the file."""
    called = "standard input" if source == "-" else source
    try:
        " ".encode(options.encoding)
    except (LookupError, UnicodeError):
        raise InputError(f"--encoding {shown(options.encoding)} is no text encoding") from None
    encoding = codecs.lookup(options.encoding).name
    origin = Origin(np.empty(0), called if joined else "", options.decimal, encoding)
    try:
        fields = _fields(source, origin, options)
    except UnicodeError:
        raise InputError(
            f"{called} is not {options.encoding} text; save it as CSV in UTF-8, or name its "
            "encoding, as in --encoding cp1252 or --encoding utf-16. Other formats are known by "
            "their names' endings: .gz, .zip, .parquet, .xlsx and .jsonl"
        ) from None
    except (OSError, InputError, *_DAMAGE) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"cannot read {called}: {cause}") from None
    if not fields or not len(fields[0].cells):
        raise InputError(f"{called} has no rows below its header")
    return Sheet(fields)
