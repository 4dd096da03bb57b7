"""A cluster whose daemons can crash at any change to their disks, run out of room, or lose power."""

import contextlib
import enum
import mmap
import os
import random
import shutil
import struct
import subprocess
from collections.abc import Iterator
from pathlib import Path

from harness.cluster import Cluster, Node

PAGE = 4096


class Step(enum.IntFlag):
    WRITE = 1
    SYNC = 2
    RENAME = 4
    UNLINK = 8


class FaultyDisk:
    """One daemon's directory, and what faulty_disk.c records of it."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.shadow = folder, Path(f"{folder}.disk")
        self.synced, self.kept = self.shadow / "synced", self.shadow / "kept"
        self.synced.mkdir(parents=True)
        self.kept.mkdir()
        with open(self.shadow / "control", "w+b", buffering=0) as control:
            control.write(struct.pack("qqqq", 0, 0, -1, 0))
            self.control = mmap.mmap(control.fileno(), 0)

    def crash_after(self, count: int, steps: Step) -> None:
        """The moments before and after a step each count as one. A count of 0 calls it off."""
        struct.pack_into("qq", self.control, 0, count, steps)

    def leave_room(self, size: int | None) -> None:
        struct.pack_into("q", self.control, 16, -1 if size is None else size)

    @contextlib.contextmanager
    def hanging(self) -> Iterator[None]:
        struct.pack_into("q", self.control, 24, 1)
        try:
            yield
        finally:
            struct.pack_into("q", self.control, 24, 0)

    def cut_power(self, chance: random.Random) -> None:
        """Once the daemon is dead. What was not synced is lost: all of it, or some directories and pages."""
        self._lose_directory(self.folder, chance, chance.choice([0, 0.5]))
        shutil.rmtree(self.kept)
        self.kept.mkdir()
        present = {str(path.stat().st_ino) for path in [self.folder, *self.folder.rglob("*")]}
        for copy in self.synced.iterdir():
            if copy.name not in present:
                copy.unlink()

    def _copy_of(self, path: Path) -> tuple[Path, bytes]:
        copy = self.synced / str(path.stat().st_ino)
        return copy, copy.read_bytes() if copy.exists() else b""

    def _lose_directory(self, folder: Path, chance: random.Random, luck: float) -> None:
        copy, entries = self._copy_of(folder)
        if chance.random() >= luck:
            pairs = map(str.split, entries.decode().splitlines())
            self._restore_entries(folder, {name: int(inode) for inode, name in pairs})
        paths = sorted(folder.iterdir())
        copy.write_text("".join(f"{path.stat().st_ino} {path.name}\n" for path in paths))
        for path in paths:
            (self._lose_directory if path.is_dir() else self._lose_pages)(path, chance, luck)

    def _restore_entries(self, folder: Path, inodes: dict[str, int]) -> None:
        for path in folder.iterdir():
            if inodes.get(path.name) != path.stat().st_ino:
                (shutil.rmtree if path.is_dir() else os.unlink)(path)
        for name, inode in inodes.items():
            if not (folder / name).exists():
                os.link(self.kept / str(inode), folder / name)

    def _lose_pages(self, path: Path, chance: random.Random, luck: float) -> None:
        (copy, synced), written = self._copy_of(path), path.read_bytes()
        if synced == written:
            return
        size = len(written if chance.random() < luck else synced)
        pages = ((written if chance.random() < luck else synced)[at : at + PAGE].ljust(PAGE, b"\0")
                 for at in range(0, size, PAGE))
        left = b"".join(pages)[:size]
        path.write_bytes(left)
        copy.write_bytes(left)


def preloading(env: dict[str, str], folder: Path, shims: tuple[Path, ...]) -> dict[str, str]:
    """Builds the shims in `folder`, and returns an environment that loads them into a daemon."""
    library = folder / "shims.so"
    subprocess.run(["cc", "-D_GNU_SOURCE", "-shared", "-fPIC", "-o", library, *shims], check=True)
    return env | {"LD_PRELOAD": str(library), "ASAN_OPTIONS": f"{env.get('ASAN_OPTIONS', '')}:verify_asan_link_order=0"}


class FaultyCluster(Cluster):
    shims: tuple[Path, ...] = (Path(__file__).with_suffix(".c"),)

    def prepare_folder(self) -> None:
        self.disks: dict[Path, FaultyDisk] = {}
        self.env = preloading(self.env, self.folder, self.shims)

    def environment(self, folder: Path) -> dict[str, str]:
        self.disks[folder] = FaultyDisk(folder)
        return self.env | {"FAULTY_DISK": str(self.disks[folder].shadow)}

    def disk(self, node: Node) -> FaultyDisk:
        return self.disks[node.folder]
