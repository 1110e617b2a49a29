"""Repairs the kernel compiler in conda-forge's tt-metalium 0.59.0.

In some of its executables, a read-only segment shares a page with the writable one that holds
.dynamic, and so the loader faults. This makes that segment writable.
"""

import os
import struct
import sys
from pathlib import Path

PT_LOAD: int = 1
READABLE: int = 4
WRITABLE: int = 2
PAGE_BITS: int = 12


def faulty_flags(head: bytes) -> list[int]:
    """The offsets of those segments' flags."""
    if head[:5] != b"\x7fELF\x02":
        return []
    (table,) = struct.unpack_from("<Q", head, 32)
    size, count = struct.unpack_from("<HH", head, 54)
    if table + size * count > len(head):
        return []
    found: list[int] = []
    last_writable_page = -1
    for at in range(table, table + size * count, size):
        kind, flags, _, address, _, _, length = struct.unpack_from("<IIQQQQQ", head, at)
        if kind != PT_LOAD:
            continue
        if flags == READABLE and address >> PAGE_BITS == last_writable_page:
            found.append(at + 4)
        last_writable_page = (address + length - 1) >> PAGE_BITS if flags & WRITABLE else -1
    return found


def repair(path: Path) -> None:
    with path.open("rb") as file:
        offsets = faulty_flags(file.read(4096))
    if offsets:
        data = bytearray(path.read_bytes())
        for offset in offsets:
            data[offset] |= WRITABLE
        # The file is a hard link into conda's cache.
        path.unlink()
        path.write_bytes(data)
        path.chmod(0o755)


for entry in Path(sys.argv[1]).rglob("*"):
    if entry.is_file() and not entry.is_symlink() and os.access(entry, os.X_OK):
        repair(entry)
