"""Runs a static x86-64 Linux program on an emulated CPU with AVX-512, which qemu does not offer.

    python -m tools.bochs PROGRAM [ARGUMENT ...]

The program gets this process's standard input and one thread; its two output streams arrive on
standard output, and its exit status is passed on. It needs Debian's bochs, bochs-term, bochsbios
and vgabios. With ARREXPR_BOCHS=1, the tests run all their x86-64 C harnesses this way.
"""

import os
import struct
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from tools import toolchain

HERE = Path(__file__).resolve().parent

# As in kernel.c.
SECTOR, KERNEL_SECTORS, IMAGE, STACK = 512, 64, 0x400000, 0x10000000
HEADER = struct.Struct("<7Q")
NOT_FINISHED = 256

CYLINDERS, HEADS, SECTORS_A_TRACK = 512, 16, 63
CONFIGURATION = f"""
cpu: model=corei7_skylake_x, reset_on_triple_fault=0
memory: guest=1024, host=1024
romimage: file=/usr/share/bochs/BIOS-bochs-latest, options=fastboot
vgaromimage: file=/usr/share/vgabios/vgabios.bin
ata0-master: type=disk, path=disk, cylinders={CYLINDERS}, heads={HEADS}, spt={SECTORS_A_TRACK}
boot: disk
display_library: term
speaker: enabled=0
sound: driver=dummy
log: log
panic: action=fatal
"""
KERNEL_FLAGS = (
    *("-O1", "-ffreestanding", "-nostdlib", "-static", "-fno-pic", "-no-pie"),
    *("-mgeneral-regs-only", "-fno-stack-protector", "-fno-asynchronous-unwind-tables"),
)
LINKER_SCRIPT = """
OUTPUT_FORMAT(binary)
SECTIONS { . = 0x7c00; .all : { *(.boot) *(.text*) *(.rodata*) *(.data*) *(.bss*) }
           /DISCARD/ : { *(*) } }
"""


def padded(data: bytes, multiple: int) -> bytes:
    return data + bytes(-len(data) % multiple)


def build_kernel(folder: Path) -> bytes:
    script, kernel = folder / "script", folder / "kernel"
    script.write_text(LINKER_SCRIPT)
    sources = [str(HERE / "boot.S"), str(HERE / "kernel.c")]
    linking = ["-T", str(script), "-Wl,--build-id=none", "-o", str(kernel)]
    toolchain.run(["x86_64-linux-gnu-gcc", *KERNEL_FLAGS, *sources, *linking])
    return padded(kernel.read_bytes(), KERNEL_SECTORS * SECTOR)


def load(elf: bytes) -> tuple[int, bytes, int, dict[int, int]]:
    """The entry point, the memory from IMAGE on, where it ends, and the auxiliary vector."""
    entry, table = struct.unpack_from("<2Q", elf, 24)
    size, count = struct.unpack_from("<2H", elf, 54)
    image, end = bytearray(), IMAGE
    for index in range(count):
        kind, _, offset, address, _, stored, used = struct.unpack_from(
            "<2I5Q", elf, table + index * size
        )
        if kind == 1:
            if address < end:
                sys.exit("the program must be linked with -static, and not as position-independent")
            image += bytes(address - IMAGE - len(image)) + elf[offset : offset + stored]
            end = address + used
    # The program headers, their size and number, the page size, and some bytes to take as random.
    return entry, bytes(image), end, {3: IMAGE + table, 4: size, 5: count, 6: 4096, 25: entry}


def initial_stack(arguments: Sequence[str], auxiliary: dict[int, int]) -> bytes:
    lists = [arguments, ["OMP_THREAD_LIMIT=1", "ARREXPR_BOCHS=1"]]
    tail = [word for pair in auxiliary.items() for word in pair] + [0, 0]
    start = STACK + 8 * (1 + sum(len(strings) + 1 for strings in lists) + len(tail))
    words, text = [len(arguments)], b""
    for strings in lists:
        for string in strings:
            words.append(start + len(text))
            text += os.fsencode(string) + b"\0"
        words.append(0)
    return struct.pack(f"<{len(words) + len(tail)}Q", *words, *tail) + text


def write_disk(folder: Path, arguments: Sequence[str], given: bytes) -> None:
    entry, image, end, auxiliary = load(Path(arguments[0]).read_bytes())
    stack = initial_stack(arguments, auxiliary)
    header = HEADER.pack(entry, len(image), end, len(stack), len(given), NOT_FINISHED, 0)
    with (folder / "disk").open("wb") as disk:
        for piece in (build_kernel(folder), header, image, stack + given):
            disk.write(padded(piece, SECTOR))
        disk.truncate(CYLINDERS * HEADS * SECTORS_A_TRACK * SECTOR)


def main(arguments: Sequence[str]) -> int:
    if not arguments:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_disk(folder, arguments, b"" if sys.stdin.isatty() else sys.stdin.buffer.read())
        (folder / "configuration").write_text(CONFIGURATION)
        # Debian builds Bochs with its debugger, which waits to be told to continue.
        (folder / "commands").write_text("continue\nquit\n")
        done = subprocess.run(
            ["bochs", "-q", "-f", "configuration", "-rc", "commands"],
            cwd=folder,
            env={**os.environ, "TERM": "vt100"},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            check=False,
        )
        with (folder / "disk").open("rb") as disk:
            disk.seek(KERNEL_SECTORS * SECTOR)
            *_, status, size = HEADER.unpack_from(disk.read(SECTOR))
            sys.stdout.buffer.write(disk.read(size))
        if status == NOT_FINISHED:
            log = (folder / "log").read_bytes() if (folder / "log").exists() else b""
            sys.exit(
                f"Bochs stopped early:\n{(log + done.stderr)[-3000:].decode(errors='replace')}"
            )
    return int(status)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
