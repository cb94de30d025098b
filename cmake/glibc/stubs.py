"""Writes stand-ins for glibc's libraries, with the names and versions of glibc 2.28 and no code.

What is linked against them runs on that release and on every later one. A symbol that came later
keeps its own version, so only what uses it needs more.

usage: stubs.py CLANG NM ARCHITECTURE FOLDER
"""

import re
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

OLDEST = (2, 28)
# From glibc 2.31 to 2.34, libc took in other libraries and gave their symbols a second version.
MERGING = {(2, 31), (2, 32), (2, 33), (2, 34)}
MERGED = {"libpthread.so.0": r"_*(pthread|sem)_", "libdl.so.2": r"dl"}

compiler, nm, architecture, folder = sys.argv[1:]
clang = [compiler, f"--target={architecture}-linux-gnu"]


class Symbol(NamedTuple):
    version: tuple[int, ...]
    name: str
    address: str
    data_size: int | None
    is_default: bool


def output_of(*command: str) -> str:
    return subprocess.check_output(command, text=True).strip()


def versions_in(library: str) -> list[list[Symbol]]:
    """The versions of each name in the system's library, the oldest first."""
    table = output_of(nm, "-DUS", output_of(*clang, f"-print-file-name={library}"))
    by_name = defaultdict(list)
    for address, size, kind, name, at, version in re.findall(
        r"^(\w+) (\w+) ([TWiBDRV]) (\w+)(@@?)GLIBC_([\d.]+)$", table, re.MULTILINE
    ):
        number = tuple(map(int, version.split(".")))
        data_size = None if kind in "TWi" else int(size, 16)
        by_name[name].append(Symbol(number, name, address, data_size, at == "@@"))
    return list(map(sorted, by_name.values()))


def choose(library: str) -> Iterator[tuple[str, Symbol]]:
    """One version of each name, and the library that has it in glibc 2.28."""
    for versions in versions_in(library):
        latest, old = versions[-1], [symbol for symbol in versions if symbol.version <= OLDEST]
        home = next((home for home, names in MERGED.items() if re.match(names, latest.name)), None)
        if home and not latest.is_default:
            continue  # No header declares it.
        if not old:
            yield library, latest
        elif latest.version not in MERGING or latest.name == "__libc_start_main":
            yield library, old[-1]
        elif home:
            yield home, old[-1]
        else:  # Its arguments changed, or it was in a library that has no stand-in.
            yield library, latest


def write(library: str, symbols: list[Symbol]) -> None:
    functions, variables, names = [], defaultdict(list), defaultdict(list)
    for symbol in symbols:
        names[symbol.version].append(symbol.name)
        if symbol.data_size is None:
            functions.append(symbol.name)
        else:  # A program that copies a variable must know its size and its other names.
            variables[symbol.address].append(symbol)
    lines = [f".globl {name}; .type {name}, %function; {name}:" for name in functions]
    lines += ["nop", ".bss"]
    for aliases in variables.values():
        lines.append(".balign 32")
        for _, name, _, size, _ in aliases:
            lines.append(f".globl {name}; .type {name}, %object; .size {name}, {size}; {name}:")
        lines.append(f".zero {aliases[0].data_size}")

    script = Path(folder, f"{library}.map")
    script.write_text(
        "".join(f"GLIBC_{'.'.join(map(str, v))} {{ {'; '.join(names[v])}; }};\n" for v in names)
    )
    options = f"-Wl,-soname,{library},--version-script,{script},--hash-style=sysv"
    link = "-fuse-ld=lld", "-shared", "-nostdlib", "-s", options, "-o", f"{folder}/{library}"
    subprocess.run([*clang, *link, "-xassembler", "-"], input="\n".join(lines).encode(), check=True)


libraries = defaultdict(list)
for home, symbol in (*choose("libc.so.6"), *choose("libm.so.6")):
    libraries[home].append(symbol)
Path(folder).mkdir(exist_ok=True)
for home, symbols in libraries.items():
    write(home, symbols)
