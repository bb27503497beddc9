"""Boots Debian's kernel under qemu, for its symbols and its call traces."""

import re
import shutil
import struct
import sys
import tempfile
from pathlib import Path

from corpus import inputs
from corpus.cache import cached
from corpus.commands import Command, answer_all, output_of

BOOT_SECONDS = 900

# Each comes after those that it needs.
MODULES = ["libcrc32c", "xfs", "loop", "fuse", "overlay", "nfnetlink", "nf_tables"]

# Files leave through the second serial port, which keeps them out of the console's log.
INIT = f"""#!/busybox sh
/busybox mkdir -p /bin /dev /proc /sys /mnt
/busybox --install -s /bin
mount -t devtmpfs dev /dev
mount -t proc proc /proc
mount -t sysfs sys /sys
for module in {" ".join(MODULES)}; do insmod /$module.ko; done
stty -F /dev/ttyS1 raw 115200
cat /proc/kallsyms > kallsyms
find /sys/module/*/sections -type f | xargs grep . > sections
"""
CRASH = """tar c kallsyms sections | gzip -1 > /dev/ttyS1
echo 11 > /proc/sys/fs/xfs/error_level
losetup /dev/loop0 /corrupt.img
mount -t xfs /dev/loop0 /mnt
echo c > /proc/sysrq-trigger
"""

# One processor works in the kernel and a module. The other has it print its registers and its code.
PROFILE = """mkdir lower upper
cp -r /bin lower
mount -t tmpfs tmp upper
mkdir upper/files upper/work
mount -t overlay -o lowerdir=/lower,upperdir=/upper/files,workdir=/upper/work overlay /mnt
echo 'for i in $(seq 40); do ls -lR /mnt; done' > job
perf record -N -g -e cpu-clock -F 300 -o perf.data -- sh job > /dev/null
perf script --no-inline -i perf.data > profile
taskset 2 cat /dev/urandom > /dev/null &
for i in $(seq 30); do taskset 1 sh -c 'echo l > /proc/sysrq-trigger'; done
tar c kallsyms sections profile | gzip -1 > /dev/ttyS1
echo c > /proc/sysrq-trigger
"""

KERNEL_FRAME = re.compile(r"([\w.]+)\+(0x\w+)/(0x\w+)(?: \[(\w+)\])?")


def corrupt_xfs_image() -> bytes:
    """Its superblock has the magic number, version 5 and a sector size, but no checksum."""
    return struct.pack(">4s96xHH", b"XFSB", 5, 512).ljust(1 << 20, b"\0")


def copy_with_libraries(program: str, root: Path) -> None:
    for path in program, *re.findall(r"(/\S+) \(0x", output_of(["ldd", program])):
        (root / path[1:]).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, root / path[1:])


def write_initramfs(package: Path, archive: Path, job: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        shutil.copy("/bin/busybox", root)
        for module in MODULES:
            shutil.copy(next(package.rglob(f"{module}.ko")), root)
        (root / "corrupt.img").write_bytes(corrupt_xfs_image())
        if "perf " in job:
            copy_with_libraries("/usr/bin/perf", root)
        (root / "init").write_text(INIT + job)
        (root / "init").chmod(0o755)
        names = "\n".join(str(path.relative_to(root)) for path in sorted(root.rglob("*"))).encode()
        cpio: Command = ["cpio", "--quiet", "-o", "-H", "newc", "-D", root]
        archive.write_bytes(answer_all(cpio, names))


def run_kernel(kind: str, job: str, parameters: str, processor_count: int) -> Path:
    """Returns a folder with one run's `kallsyms`, `console` log and modules' `sections`."""
    release = inputs.vmlinux().name.removeprefix("vmlinux-")

    def boot(folder: Path) -> None:
        if not all(map(shutil.which, ["qemu-system-x86_64", "busybox", "cpio"])):
            sys.exit("booting the kernel needs qemu-system-x86, busybox-static and cpio")
        name = f"linux-image-{release}-unsigned"
        package = inputs.debian_package(re.escape(name), name)
        write_initramfs(package, folder / "initramfs", job)
        qemu: Command = [
            *("timeout", str(BOOT_SECONDS), "qemu-system-x86_64", "-accel", "tcg", "-m", "512"),
            *("-nic", "none", "-display", "none", "-monitor", "none", "-no-reboot"),
            *("-serial", "file:console", "-serial", "file:files.tar.gz"),
            *("-kernel", package / f"boot/vmlinuz-{release}", "-initrd", "initramfs"),
            *("-append", f"console=ttyS0 panic=-1 {parameters}", "-smp", str(processor_count)),
        ]
        output_of(qemu, cwd=folder)
        output_of(["tar", "xf", "files.tar.gz"], cwd=folder)
        (folder / "files.tar.gz").unlink()
        (folder / "initramfs").unlink()

    return cached(f"{kind}-{release}", boot)


def booted() -> Path:
    return run_kernel("boot", CRASH, "nokaslr", 1)


def profiled() -> Path:
    """This run has KASLR, and also leaves a `profile`."""
    return run_kernel("profiled", PROFILE, "", 2)


def kernel_trace() -> Path:
    """Returns a console log with two call traces: xfs rejects a superblock, then a panic."""
    return booted() / "console"


def symbols_in(kallsyms: Path) -> list[tuple[int, str, str]]:
    """Returns the address, name and module of each function."""
    rows = re.findall(r"(?m)^(\w+) [tT] (\S+)(?:\t\[(\w+)\])?$", kallsyms.read_text())
    return [(int(address, 16), name, module) for address, name, module in rows]


def debug_root() -> Path:
    return inputs.kernel_package() / "usr/lib/debug"
