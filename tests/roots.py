"""Bare systems to try the wheel in. Each is fetched once, and kept outside the repository."""

import asyncio
import os
from dataclasses import dataclass
from pathlib import Path

import sources
from harness import execute


@dataclass
class Root:
    """Programs see `mounts` read-only, `folder` as their home, and no network."""

    mounts: dict[str, Path]
    python: Path
    folder: Path
    environment: str
    """The folder in `folder` for a virtual environment, which is then active."""

    def run(self, *arguments, **options):
        mounts = [word for at, path in self.mounts.items() for word in ("--ro-bind", path, at)]
        system = "--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp", "--unshare-net"
        home = "--bind", self.folder, "/home", "--chdir", "/home"
        settings = {"HOME": "/home", "PATH": f"/home/{self.environment}/bin:/usr/bin:/bin"}
        return execute("bwrap", *mounts, *system, *home, *arguments, env=settings, **options)


def conda(*packages):
    """An environment of packages from conda-forge."""
    import rattler

    async def install(path):
        machine = rattler.VirtualPackage.detect(
            rattler.VirtualPackageOverrides(libc=rattler.Override.string("2.28"))
        )
        records = await rattler.solve(["conda-forge"], packages, virtual_packages=machine)
        await rattler.install(records, path, show_progress=False)

    return sources.cached("roots/" + "+".join(packages), lambda path: asyncio.run(install(path)))


def old_sysroot(architecture):
    """The headers and libraries of glibc 2.28."""
    platform = {"x86_64": "linux-64", "aarch64": "linux-aarch64"}[architecture]
    return conda(f"sysroot_{platform}=2.28") / f"{architecture}-conda-linux-gnu" / "sysroot"


def new_python():
    """Another version than Debian's, with the C++ library that NumPy needs."""
    return conda("python=3.13", "libstdcxx") / "bin" / "python"


def old_glibc(folder):
    """glibc 2.28 and the libgcc_s of its day, with Python and nothing else."""
    mounts = {
        "/lib64": old_sysroot("x86_64") / "lib64",
        "/usr/lib64/libgcc_s.so.1": conda("libgcc-ng=7.5") / "lib" / "libgcc_s.so.1",
        "/python": new_python().parents[1],
    }
    return Root(mounts, Path("/python/bin/python"), folder, "env")


def minimal_debian(folder):
    def install(path):
        sudo = ["sudo"] * (os.geteuid() != 0)
        execute(
            *sudo, "debootstrap", "--variant=minbase", "--include=python3-venv", "bookworm", path
        )
        execute(*sudo, "chown", os.geteuid(), path)

    mounts = {"/": sources.cached("roots/bookworm", install)}
    return Root(mounts, Path("/usr/bin/python3"), folder, "with a space")


if __name__ == "__main__":
    print(new_python())
