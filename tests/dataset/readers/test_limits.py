"""Tests that tiny files with huge, mostly empty extents are read or rejected under a cap on memory and CPU time."""

import gzip
import json
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

FILES_DIRECTORY = Path(__file__).parents[1] / "files"
HEADER, ROW = "date,customer,product,total", "2025-01-01,c,p,1"
# The limits are set after the imports, whose size depends on the platform.
CAPPED_READER = """
import json, resource, sys
import python_calamine, tcnbr_tui.dataset.preview
from tcnbr_tui.dataset.sources import open_store
from tcnbr_tui.errors import DataError
resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
resource.setrlimit(resource.RLIMIT_DATA, (3 * 2**30, 3 * 2**30))
results = []
for path in sys.argv[1:]:
    try:
        results.append(f"{open_store(path).line_count} lines")
    except DataError as error:
        results.append(str(error))
peak_kilobytes = int(open("/proc/self/status").read().partition("VmHWM:")[2].split()[0])
print(json.dumps([results, peak_kilobytes]))
"""


def write_patched_archive(source, path, member, old, new):
    with zipfile.ZipFile(source) as original, zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as patched:
        for name in original.namelist():
            content = original.read(name)
            assert name != member or old in content
            patched.writestr(name, content.replace(old, new, 1) if name == member else content)
    return path


def write_sparse_files(directory):
    """Return the expected part of the result for each path."""
    stray_cell_path = FILES_DIRECTORY / "cases" / "stray-cell.xlsx"
    ods_rows = (
        b'<table:table-row table:number-rows-repeated="1000000"><table:table-cell/></table:table-row><table:table-row>'
        b'<table:table-cell table:number-columns-repeated="999"/><table:table-cell office:value-type="float" '
        b'office:value="1"/></table:table-row></table:table>'
    )
    patches = {
        "wide.xlsx": (stray_cell_path, "xl/worksheets/sheet1.xml", b'"1048576"><c r="BZ1048576"', b'"4"><c r="XFD4"'),
        "corner.xlsx": (stray_cell_path, "xl/worksheets/sheet1.xml", b"BZ1048576", b"XFD1048576"),
        "stray.ods": (FILES_DIRECTORY / "clean.ods", "content.xml", b"</table:table>", ods_rows),
    }
    for name, (source, *patch) in patches.items():
        write_patched_archive(source, directory / name, *patch)
    names = "".join(f",x{index}" for index in range(990))
    texts = {
        "padded.gz": f"{HEADER}{',' * 16_000}\n" + f"{ROW}{',' * 16_000}\n" * 200,
        "far-column.gz": f"{HEADER}{',' * 200_000}qty\n{ROW}{',' * 200_000}2\n",
        "many-names.gz": HEADER + "".join(f",x{index}" for index in range(50_000)) + "\n",
        "long-line.gz": f"{HEADER}\n" + f"{ROW}\n" * 200 + "," * 10_000_000,
        "named-empty.gz": f"{HEADER}{names}\n" + f"{ROW}{',' * 990}\n" * 20_000,
        "many-keys.gz": json.dumps([{f"k{index}": 1} for index in range(20_000)]),
    }
    for name, text in texts.items():
        (directory / name).write_bytes(gzip.compress(text.encode(), 1))
    nulls = pa.nulls(1_000_000, pa.int8())
    pq.write_table(pa.table({f"x{index}": nulls for index in range(100)}), directory / "nulls.parquet")
    return {
        FILES_DIRECTORY / "cases" / "trailing-commas.csv": "2 lines",
        FILES_DIRECTORY / "cases" / "five-million-columns.csv.gz": "limit of 1,000,000 bytes",
        stray_cell_path: "less than 5% filled",
        directory / "wide.xlsx": "2 lines",
        directory / "corner.xlsx": "column XFD and row 1048576",
        directory / "stray.ods": "less than 5% filled",
        directory / "padded.gz": "200 lines",
        directory / "far-column.gz": "1 lines",
        directory / "many-names.gz": "limit of 1,000 non-empty columns",
        directory / "long-line.gz": "limit of 1,000,000 bytes",
        directory / "named-empty.gz": "less than 5% filled",
        directory / "many-keys.gz": "limit of 1,000 non-empty columns",
        directory / "nulls.parquet": "less than 5% filled",
    }


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="needs resource limits and /proc")
def test_open_store_sparse_files_stay_within_memory_and_cpu_caps(tmp_path):
    expected_results = write_sparse_files(tmp_path)
    command = [sys.executable, "-c", CAPPED_READER, *map(os.fspath, expected_results)]
    process = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (process.returncode, process.stderr) == (0, "")
    results, peak_kilobytes = json.loads(process.stdout)
    for (path, expected), result in zip(expected_results.items(), results, strict=True):
        assert expected in result, path.name
    assert peak_kilobytes < 700_000
