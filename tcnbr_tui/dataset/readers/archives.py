"""Decompresses files and extracts archives. Formats are detected by signature, not by file extension."""

import bz2
import gzip
import lzma
import tarfile
import zipfile
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from io import BytesIO
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa

from tcnbr_tui.dataset.readers.files import NON_DATA_PATH, validate_size, wrap_read_errors
from tcnbr_tui.errors import DataError
from tcnbr_tui.progress import ProgressCallback
from tcnbr_tui.text import escape_control_characters

ZIP_SIGNATURE = b"PK\x03\x04"

_EMPTY_ZIP_SIGNATURE = b"PK\x05\x06"
_TAR_SIGNATURES = (b"ustar\0", b"ustar  \0")
_TAR_SIGNATURE_OFFSET = 257
_WORKBOOK_MANIFESTS = {"[Content_Types].xml", "META-INF/manifest.xml"}
_MAX_ARCHIVE_DEPTH = 4
_READ_BLOCK_BYTES = 2**23
_MAX_UNMEASURED_BYTES = 2**28
_DECOMPRESSORS: dict[bytes, Callable[[BytesIO], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ": lzma.open,
    b"(\xb5/\xfd": partial(pa.CompressedInputStream, compression="zstd"),
}


class _StreamSource(NamedTuple):
    """A file or an archive member, with a function that opens it as a binary stream."""

    name: str
    open_stream: Callable[[], Any]


def iter_file_contents(files: Mapping[str, Path], progress: ProgressCallback) -> Iterator[tuple[str, bytes]]:
    """Yield the display name and the decompressed content of each of `files`, or of each data file in an archive.

    Raises:
        DataError: If a file is unreadable, exceeds the byte limit, or nests archives too deeply.
    """
    for name, path in files.items():
        yield from _unpack_stream(_StreamSource(name, partial(path.open, "rb")), progress, depth=0)


def _unpack_stream(source: _StreamSource, progress: ProgressCallback, depth: int) -> Iterator[tuple[str, bytes]]:
    progress(f"Opening {source.name}", 0, 1)
    buffer = BytesIO()
    with wrap_read_errors(source.name), source.open_stream() as stream:
        while buffer.write(stream.read(_READ_BLOCK_BYTES)):
            validate_size(source.name, buffer.tell(), "bytes")
            if depth > 0 and buffer.tell() == _MAX_UNMEASURED_BYTES:
                _validate_unpacked_size(source)
        members = _list_members(source.name, buffer.getvalue())
    if members is None:
        yield source.name, buffer.getvalue()
        return
    if depth == _MAX_ARCHIVE_DEPTH:
        raise DataError(f"{source.name} has more than {_MAX_ARCHIVE_DEPTH} levels of compression. Extract it first.")
    for member in members:
        yield from _unpack_stream(member, progress, depth + 1)


def _validate_unpacked_size(source: _StreamSource) -> None:
    """Measure a compressed stream without storing it, so that one over the byte limit does not fill the memory."""
    byte_count = 0
    with source.open_stream() as stream:
        while block := stream.read(_READ_BLOCK_BYTES):
            byte_count += len(block)
            validate_size(source.name, byte_count, "bytes")


def _list_members(name: str, content: bytes) -> list[_StreamSource] | None:
    """Return the streams in a compressed file or an archive, or None if `content` is neither."""
    signature = next(filter(content.startswith, _DECOMPRESSORS), None)
    if signature is not None:
        return [_StreamSource(name, lambda: _DECOMPRESSORS[signature](BytesIO(content)))]
    if content.startswith((ZIP_SIGNATURE, _EMPTY_ZIP_SIGNATURE)):
        archive = zipfile.ZipFile(BytesIO(content))
        validate_size(name, sum(entry.file_size for entry in archive.infolist()), "bytes")
        if _WORKBOOK_MANIFESTS.intersection(archive.namelist()):
            return None
        members = _list_zip_members(archive)
    elif content.startswith(_TAR_SIGNATURES, _TAR_SIGNATURE_OFFSET):
        members = _list_tar_members(content)
    else:
        return None
    return [
        _StreamSource(f"{escape_control_characters(member.name)} in {name}", member.open_stream)
        for member in members
        if not NON_DATA_PATH.search(member.name)
    ]


def _list_zip_members(archive: zipfile.ZipFile) -> list[_StreamSource]:
    entries = [entry for entry in archive.infolist() if not entry.is_dir()]
    return [_StreamSource(entry.filename, partial(archive.open, entry)) for entry in entries]


def _list_tar_members(content: bytes) -> list[_StreamSource]:
    archive = tarfile.TarFile(fileobj=BytesIO(content))
    members = [_StreamSource(entry.name, partial(archive.extractfile, entry)) for entry in archive if entry.isfile()]
    # tarfile treats a missing or corrupt header as the end of the archive, so check for the end-of-archive block.
    if not content.startswith(bytes(tarfile.BLOCKSIZE), archive.offset):
        raise EOFError("the archive has no end marker")
    return members
