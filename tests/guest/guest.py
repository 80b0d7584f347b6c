"""Runs a shell script as root on Debian's kernel, under QEMU's software emulation.

The guest has busybox, dwell and the given files, which lie in the script's working directory and
on its PATH. The script runs under `sh -e`, and that directory is brought back afterwards.
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
from dataclasses import dataclass
from pathlib import Path

TOP = Path(__file__).resolve().parents[2]
KERNEL = TOP / "build/guest/kernel"  # unpacked by scripts/test and scripts/guest
SYSTEMD = TOP / "build/guest/systemd"  # the same
DISK_BYTES = 1 << 30
TIMEOUT_S = 600
# Samples to expect. On a loaded host, most of the guest's CPU time passes between its ticks.
FEW = 3


@dataclass
class Outcome:
    status: int
    output: str  # standard output and error together
    directory: Path


def kernel_module(name):
    return next(KERNEL.glob(f"lib/modules/*/kernel/**/{name}.ko"))


def _copy(source, target):
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(source, target)


def _install(root, source, target):
    """Copies a file into the guest, with the shared libraries it needs."""
    _copy(source, root / target)
    own_libraries = {"LD_LIBRARY_PATH": str(SYSTEMD / "usr/lib/x86_64-linux-gnu/systemd")}
    listing = subprocess.run(
        ["ldd", source], capture_output=True, text=True, env=own_libraries
    ).stdout
    for library in re.findall(r"(/\S+) \(0x", listing):
        _copy(library, root / library.removeprefix(str(SYSTEMD)).lstrip("/"))


def _install_systemd(root, units):
    """With Debian's targets, but no services besides these and one that runs the script."""
    _install(root, SYSTEMD / "lib/systemd/systemd", "bin/systemd")
    # It reads systemd.wants= from the kernel's command line.
    generator = "lib/systemd/system-generators/systemd-debug-generator"
    _install(root, SYSTEMD / generator, generator)
    for target in SYSTEMD.glob("lib/systemd/system/*.target"):
        _copy(target, root / target.relative_to(SYSTEMD))
    (root / "etc/machine-id").write_text(32 * "1")
    (root / "etc/os-release").write_text("ID=guest")
    for name, text in (units | {"script.service": "[Service]\nExecStart=/init"}).items():
        unit = root / "etc/systemd/system" / name
        unit.parent.mkdir(parents=True, exist_ok=True)
        unit.write_text(text)


def _make_initramfs(scratch, dwell, script, files, units):
    root = scratch / "root"
    for directory in ("bin", "dev", "etc", "proc", "sys", "tmp", "work"):
        (root / directory).mkdir(parents=True)
    _install(root, shutil.which("busybox"), "bin/busybox")
    _install(root, dwell, "bin/dwell")
    for file in files:
        _install(root, file, f"work/{Path(file).name}")
    _copy(Path(__file__).with_name("init"), root / "init")
    (root / "bin/sh").symlink_to("busybox")
    (root / "script").write_text(script)
    (root / "etc/passwd").write_text("root:x:0:0::/:/bin/sh\nuser:x:1000:1000::/tmp:/bin/sh\n")
    (root / "etc/group").write_text("root:x:0:\nuser:x:1000:\n")
    if units:
        _install_systemd(root, units)
    subprocess.run(["chmod", "-R", "a+rX", root], check=True)
    (root / "tmp").chmod(0o1777)

    archive = "find . | cpio --quiet --create --format=newc --owner=0:0 >../initramfs"
    subprocess.run(archive, shell=True, cwd=root, check=True)
    return scratch / "initramfs"


def _boot(initramfs, disk, cpus, arguments):
    """Returns what the kernel printed."""
    # With a thread for each CPU, QEMU can keep a stale translation of code that another CPU
    # patches, as attaching to a tracepoint does. The guest then spins on a breakpoint that is gone.
    # fmt: off
    command = [
        "qemu-system-x86_64", "-accel", "tcg,thread=single", "-m", "1536", "-smp", str(cpus),
        "-nodefaults", "-display", "none", "-serial", "stdio", "-no-reboot",
        "-kernel", next(KERNEL.glob("boot/vmlinuz-*")), "-initrd", initramfs,
        "-append", f"console=ttyS0 quiet panic=-1 no_timer_check cryptomgr.notests {arguments}",
        "-drive", f"file={disk},format=raw,if=none,id=out", "-device", "nvme,drive=out,serial=out",
    ]
    # fmt: on
    try:
        console = subprocess.check_output(command, stdin=subprocess.DEVNULL, timeout=TIMEOUT_S)
    except subprocess.TimeoutExpired as expiry:
        console = (expiry.output or b"")[:20_000]
    return console.decode(errors="replace")


def run(dwell, script, directory, files=(), cpus=2, units=None):
    """Runs the script, and leaves the files of its working directory in `directory`.

    With `units` (texts by file name) systemd boots the guest, starts them, and then the script.
    """
    wants = [f"systemd.wants={name}" for name in units or () if name.endswith(".service")]
    arguments = (
        " ".join(["rdinit=/bin/systemd systemd.unit=script.service", *wants]) if units else ""
    )
    with tempfile.TemporaryDirectory(prefix="dwell-guest-") as scratch:
        disk = Path(scratch, "disk")
        with disk.open("wb") as image:
            image.truncate(DISK_BYTES)
        initramfs = _make_initramfs(Path(scratch), dwell, script, files, units)
        console = _boot(initramfs, disk, cpus, arguments)
        with tarfile.open(disk, "r:") as archive:
            if "./status" not in archive.getnames():
                raise RuntimeError(f"the guest did not finish; its console said:\n{console}")
            archive.extractall(directory)
    output = (directory / "output").read_text(errors="replace")
    return Outcome(int((directory / "status").read_text()), output + console, directory)


def main():
    parser = argparse.ArgumentParser(prog="scripts/guest", description=__doc__)
    parser.add_argument("--cpus", type=int, default=2)
    parser.add_argument("--out", type=Path, default=TOP / "build/guest/out", help="for the files")
    parser.add_argument("script", type=argparse.FileType(), help="a path, or - for standard input")
    parser.add_argument("files", nargs="*", type=Path)
    options = parser.parse_args()

    dwell = os.environ.get("DWELL", TOP / "build/dwell")
    outcome = run(dwell, options.script.read(), options.out, options.files, options.cpus)
    print(outcome.output, end="")
    print(f"The guest's files are in {options.out}", file=sys.stderr)
    return outcome.status


if __name__ == "__main__":
    sys.exit(main())
