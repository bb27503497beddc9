"""Processors and memory: how many are used, and what happens when they run out."""

import resource
import struct
import subprocess
from pathlib import Path

import pytest
from harness import ask, is_sanitized, memory_cap, run, sh, with_preload, write
from logs import ADDED, CALLERS, backtrace, build_chain

# It shows 64 processors and other control groups, and notes each thread in a file.
MACHINE = r"""
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>
#define NEXT(f) ((__typeof__(f) *)dlsym(RTLD_NEXT, #f))
int sched_getaffinity(pid_t pid, size_t size, cpu_set_t *set) {
    memset(set, 0, size);
    memset(set, 0xff, 8);
    return 0;
}
static const char *own(const char *path) { return path + (strstr(path, "/cgroup") != NULL); }
FILE *fopen64(const char *path, const char *mode) { return NEXT(fopen)(own(path), mode); }
int open64(const char *path, int flags, ...) { return NEXT(open)(own(path), flags, 0600); }
int pthread_create(pthread_t *t, const pthread_attr_t *a, void *(*run)(void *), void *argument) {
    int notes = open("threads", O_WRONLY | O_APPEND | O_CREAT);
    write(notes, "x", 1);
    close(notes);
    return NEXT(pthread_create)(t, a, run, argument);
}
"""
LONG_LOG = "Nothing is wrong here.\n" * 80_000


def threads_for_log(**options):
    Path("threads").write_text("")
    assert ask(f"--annotate {write('log', LONG_LOG)}", **options) == LONG_LOG
    return len(Path("threads").read_text())


@pytest.mark.parametrize(
    ("group", "files"),
    [
        ("0::/a/b", {"a/cpu.max": "{} 100000", "a/b/cpu.max": "max 100000"}),
        ("4:cpu,cpuacct:/a", {"cpu/cpu.cfs_quota_us": "{}", "cpu/cpu.cfs_period_us": "100000"}),
    ],
)
def test_the_quota_of_a_control_group_counts(group, files):
    env = with_preload(MACHINE)
    write("proc/self/cgroup", f"9:cpuset:/\n{group}\n")
    counts = []
    for quota in (100_000, 150_000, 6_400_000):
        for name, text in files.items():
            write(f"sys/fs/cgroup/{name}", text.format(quota) + "\n")
        counts.append(threads_for_log(env=env))
    assert counts[0] == 0 < counts[1] < counts[2]


def limited(kilobytes):
    return {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_AS, (kilobytes << 10,) * 2)}


@pytest.mark.skipif(is_sanitized(), reason="a sanitizer cannot start under a limit")
def test_many_processors_share_a_small_address_space():
    env = with_preload(MACHINE)
    assert 0 < threads_for_log(env=env, **limited(200_000)) < threads_for_log(env=env)


@pytest.mark.skipif(is_sanitized(), reason="a sanitizer cannot start under a limit")
@pytest.mark.starves
def test_lack_of_memory_is_never_a_crash():
    address = build_chain("-gsplit-dwarf").fault
    fails_late = r"""
        #include <errno.h>
        #include <stdlib.h>
        void *__libc_malloc(size_t);
        void *malloc(size_t size) {
            static int count;
            return ++count > atoi(getenv("COUNT")) ? errno = ENOMEM, NULL : __libc_malloc(size);
        }"""
    env = with_preload(fails_late)
    results = [run(f"-f -e prog {address:x}", env={**env, "COUNT": str(n)}) for n in range(300)]
    assert {result.returncode for result in results} == {0, 1}


def inflate_strings(path, size):
    """Makes .debug_str a compressed section of so many zeros."""
    command = f"head -c {size} /dev/zero | zstd -q -1"
    packed = subprocess.run(command, shell=True, check=True, capture_output=True).stdout
    image = bytearray(Path(path).read_bytes())
    [table], (count, names) = (
        struct.unpack_from("<Q", image, 0x28),
        struct.unpack_from("<HH", image, 0x3C),
    )
    [names_start] = struct.unpack_from("<Q", image, table + 64 * names + 24)
    for header in range(table, table + 64 * count, 64):
        if image.startswith(
            b".debug_str\0", names_start + struct.unpack_from("<I", image, header)[0]
        ):
            struct.pack_into("<QQQQ", image, header + 8, 0x830, 0, len(image), 24 + len(packed))
    Path(path).write_bytes(image + struct.pack("<IIQQ", 2, 0, size, 1) + packed)


def test_a_file_that_a_log_names_does_not_end_the_run():
    callers = build_chain().callers
    sh("cp prog bomb; (cat prog; head -c 200M /dev/zero) | zstd -q -1 >packed")
    inflate_strings("bomb", 1 << 30)
    log = "".join(backtrace(callers, f"./{name}") + "\n" for name in ("bomb", "packed", "prog"))
    result = run("--annotate -s", log, **memory_cap(150))
    assert result.returncode == 0 and b"bomb" in result.stderr and b"inflates" in result.stderr
    lines = ADDED.findall(result.stdout.decode())
    assert lines[-3:] == CALLERS
    assert b"unpacks to more" in run("--annotate --explain", backtrace(callers, "./packed")).stderr
