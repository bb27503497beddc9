"""The cache of indexes: it fills itself, is never stale, and never changes an answer."""

import fcntl
import os
import re
import resource
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest
from harness import (
    ADDR2LINE,
    PATIENCE,
    as_lines,
    ask,
    build,
    build_id,
    bytes_of,
    conversation,
    native_only,
    refusal,
    run,
    sh,
    start_of,
    strip_to_debug_file,
    with_preload,
    write,
)

FOLDER = Path("xdg/fast-addr2line")
CHUNK = 4096
# Strings that nothing refers to make a program large enough to be given a writer.
BALLAST = '.section .debug_str,"",@progbits\n.zero 1 << 20\n.section .note.GNU-stack\n'


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "xdg"))
    yield
    wait_for_writers()


@pytest.fixture(scope="module")
def large_original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("large")
    functions = "".join(
        f"int step{n}_{'x' * 40}(int a) {{ return a * {n}; }}\n" for n in range(200)
    )
    source = write(folder / "large.c", functions + "int main(void) { return 0; }\n")
    ballast = write(folder / "ballast.s", BALLAST)
    sh(f"gcc -g {source} {ballast} -o {folder}/large")
    return folder / "large"


@pytest.fixture
def large(large_original):
    return shutil.copy(large_original, "large")


def writers():
    """Returns the processes that are filling this test's cache."""
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        try:
            is_writer = (process / "cmdline").read_bytes().startswith(b"addr2line-cache\0")
            if is_writer and (process / "cwd").samefile("."):
                found.append(int(process.name))
        except OSError:
            continue
    return found


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def is_locked_by_a_writer():
    inodes = [f":{path.stat().st_ino} " for path in Path().rglob("writers.lock")]
    locks = Path("/proc/locks").read_text().splitlines()
    return any("OFDLCK" in lock and inode in lock for lock in locks for inode in inodes)


def wait_for_writers():
    """A dying process loses its name before its locks."""
    wait_until(lambda: not writers() and not is_locked_by_a_writer())


def entries():
    return sorted(FOLDER.glob("*.index"))


def stored():
    return sorted(path for path in FOLDER.iterdir() if path.suffix not in (".lock", ".TAG"))


def fill(arguments):
    assert ask(f"--cache --write-index {arguments}") == ""


def explained(arguments, stdin="", **options):
    """Checks that the cache changes no answer, and returns what --explain says of it."""
    plain = run(arguments, stdin, **options)
    cached = run(f"--cache --explain {arguments}", stdin, **options)
    assert (cached.returncode, cached.stdout) == (plain.returncode, plain.stdout)
    return "\n".join(re.findall(r": cache: (.*)", cached.stderr.decode()))


def is_hit(arguments, stdin="", **options):
    return re.fullmatch("using '.*' for '.*'", explained(arguments, stdin, **options)) is not None


def hindered(before_rename):
    """Returns an environment in which a writer runs this C code as it is about to finish."""
    return with_preload(f"""
        #include <fcntl.h>
        #include <signal.h>
        #include <stdio.h>
        #include <stdlib.h>
        #include <unistd.h>
        int rename(const char *from, const char *to) {{
            {before_rename};
            return renameat(AT_FDCWD, from, AT_FDCWD, to);
        }}""")


def test_nothing_is_stored_or_read_unasked(large):
    ask(f"-e {large} main")
    assert not FOLDER.parent.exists()
    fill(f"-e {large}")
    assert b"cache:" not in run(f"--explain -e {large} main").stderr


def test_twenty_processes_write_one_index(large):
    environment = hindered('dprintf(open("saves", O_WRONLY | O_CREAT | O_APPEND, 0600), "+")')
    command = [ADDR2LINE, "--cache", "-fi", "-e", large, "main"]
    clients = [subprocess.Popen(command, stdout=-1, stderr=-1, env=environment) for _ in range(20)]
    outcomes = {(*client.communicate(timeout=PATIENCE), client.returncode) for client in clients}
    assert outcomes == {(run(f"-fi -e {large} main").stdout, b"", 0)}
    wait_until(entries)
    wait_for_writers()
    assert Path("saves").read_text() == "+"
    [entry] = stored()
    assert (FOLDER.stat().st_mode & 0o777, entry.stat().st_mode & 0o777) == (0o700, 0o600)
    assert is_hit(f"-fi -e {large} main")


def test_writer_outlives_its_client_and_holds_no_pipe(large):
    environment = hindered('while (access("go", F_OK) != 0) usleep(1000)')
    reader, extra = os.pipe()
    with subprocess.Popen(
        [ADDR2LINE, "--cache", "-e", large],
        **dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE),
        bufsize=0,
        env=environment,
        pass_fds=[extra],
        start_new_session=True,
    ) as client:
        try:
            os.close(extra)
            client.stdin.write(b"main\n")
            assert b"large.c:201" in client.stdout.readline()
            os.killpg(client.pid, signal.SIGKILL)
            assert client.communicate(timeout=PATIENCE) == (b"", b"")
            assert os.read(reader, 1) == b""
            wait_until(stored)
            [writer] = writers()
            assert os.getpriority(os.PRIO_PROCESS, writer) == 19
            assert "another process is writing" in explained(f"-e {large} main")
        finally:
            write("go", "")
            os.close(reader)
    wait_until(entries)


def test_killed_writer_leaves_no_litter_for_good(large):
    ask(f"--cache -e {large} main", env=hindered("raise(SIGKILL)"))
    wait_until(stored)
    wait_for_writers()
    assert not entries()
    assert "the last one did not finish" in explained(f"-e {large} main")
    [note] = FOLDER.glob("*.refused")
    os.utime(note, (time.time() - 3601,) * 2)
    assert "started a writer" in explained(f"-e {large} main")
    wait_until(entries)
    wait_for_writers()
    assert stored() == entries()


@pytest.mark.starves
def test_writer_that_cannot_save_leaves_nothing(large):
    limit = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (CHUNK, CHUNK))}
    assert "File too large" in refusal(f"--cache --write-index -e {large}", **limit)
    assert not stored()


def test_writers_are_few(large):
    FOLDER.mkdir(0o700, parents=True)
    with open(FOLDER / "writers.lock", "w") as locks:
        fcntl.lockf(locks, fcntl.LOCK_EX, 2)
        assert "2 other writers are at work" in explained(f"-e {large} main")
        fill(f"-e {large}")


def test_no_writer_without_need(large, program):
    assert "quick anyway" in explained(f"-e {program} main")
    assert "started" not in explained(f"-e {large}")
    assert "bypass" in explained(f"--resolver=bfd -e {large} main")
    assert "bypass" in explained(f"-e {large} main", env={**os.environ, "GNUTARGET": "default"})
    with open(large) as file:
        assert "no lasting path" in explained(
            f"-e /proc/self/fd/{file.fileno()} main", pass_fds=[file.fileno()]
        )
    assert not FOLDER.exists()


def test_all_front_ends_are_served(program, monkeypatch):
    fill(f"-e {program}")
    path = os.path.abspath(program)
    address = start_of(program, "drive")
    write("maps", f"10000000-10010000 r-xp 00000000 00:00 0 {path}\n")
    assert is_hit(f"--json -e ./{program} drive+4")
    assert is_hit(f"--all -fi -e {path}")
    assert is_hit(f"--maps=maps -f {0x10000000 + address:x}")
    assert is_hit("--annotate", f"    #0 0x1234 ({path}+{address:#x})\n")
    monkeypatch.setenv("ADDR2LINE_OPTIONS", "--cache")
    assert b"cache: using" in run(f"--explain -e {program} drive").stderr
    assert len(entries()) == 1


def test_llvm_symbolizer_fills_and_reads_the_cache(large, monkeypatch):
    os.symlink(ADDR2LINE, "llvm-symbolizer")
    tool = os.path.abspath("llvm-symbolizer")
    queries = "".join(f"{kind} {large} {start_of(large, 'main')}\n" for kind in ("CODE", "DATA"))
    expected = ask("", queries, tool=tool)
    monkeypatch.setenv("ADDR2LINE_OPTIONS", "--cache")
    assert ask("", queries, tool=tool) == expected
    wait_until(entries)
    monkeypatch.setenv("ADDR2LINE_OPTIONS", "--cache --explain")
    result = run("", queries, tool=tool)
    assert result.stdout.decode() == expected
    assert b"cache: using" in result.stderr


def test_named_index_owes_nothing_to_the_cache(program):
    ask(f"--write-index=plain -e {program}")
    fill(f"-e {program}")
    ask(f"--cache --write-index=cached -e {program}")
    assert Path("plain").read_bytes() == Path("cached").read_bytes()


def test_change_that_keeps_size_and_time_is_noticed(program):
    fill(f"-e {program}")
    before = os.stat(program)
    Path(program).write_bytes(Path(program).read_bytes().replace(b"inlines.c", b"outline.c"))
    os.utime(program, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert "out of date" in explained(f"-e {program} drive")


def test_overwritten_binary_ends_a_conversation_as_ever(program):
    fill(f"-e {program}")
    with conversation(f"--cache -e {program}") as client:
        client.send("drive\n")
        client.line()
        Path(program).write_bytes(Path(program).read_bytes() + b"\0")
        client.send("drive\n")
        assert client.process.wait(PATIENCE) == 1


def split_off_debug_file():
    strip_to_debug_file(build("gcc -O2 -g", "inlines.c"), "prog.debug")
    return "prog.debug"


def split_off_dwo():
    build("gcc -O2 -g -gsplit-dwarf", "inlines.c")
    return next(Path().glob("*.dwo")).name


def split_off_dwz():
    shutil.copy(build("gcc -O2 -g", "inlines.c"), "twin")
    sh("dwz -m common.dwz prog twin")
    return "common.dwz"


@pytest.mark.parametrize("split", [split_off_debug_file, split_off_dwo, split_off_dwz])
@pytest.mark.parametrize(("flags", "home"), [("", "."), ("--search=tree", "tree/new")])
def test_file_that_comes_or_goes_is_noticed(split, flags, home):
    name = split()
    os.rename(name, "away")
    os.mkdir("tree")
    arguments = f"{flags} -fi -e prog"
    addresses = as_lines(range(0x1000, 0x1400))
    for source, target in (("away", f"{home}/{name}"), (f"{home}/{name}", "away")):
        fill(arguments)
        write("tree/unrelated", source)
        assert is_hit(arguments, addresses)
        before = ask(arguments, addresses)
        os.makedirs(home, exist_ok=True)
        os.rename(source, target)
        assert ask(arguments, addresses) != before
        assert "out of date" in explained(arguments, addresses)


def test_current_directory_counts_where_it_finds_a_file(program):
    digits = build_id(program)
    strip_to_debug_file(program, f"there/.build-id/{digits[:2]}/{digits[2:]}.debug", link=False)
    os.mkdir("elsewhere")
    fill(f"-e {program}")
    assert is_hit(f"-e ../{program} main", cwd="elsewhere")
    assert "out of date" in explained(f"-e ../{program} main", cwd="there")
    assert "no entry" in explained(f"--debug-file-directory=there -e {program} main")


def test_file_that_debuginfod_lacks_is_not_given_up(program, monkeypatch):
    strip_to_debug_file(program, "away", link=False)
    monkeypatch.setenv("DEBUGINFOD_URLS", Path("server").absolute().as_uri())
    assert "may yet supply" in refusal(f"--cache --write-index --debuginfod -e {program}")


@native_only
def test_another_build_of_the_program_trusts_no_entry(program):
    fill(f"-e {program}")
    ours = bytes.fromhex(build_id(ADDR2LINE))
    Path("other").write_bytes(Path(ADDR2LINE).read_bytes().replace(ours, ours[::-1]))
    os.chmod("other", 0o700)
    assert "another build" in explained(f"-e {program} main", tool=os.path.abspath("other"))


@pytest.mark.parametrize("mode", ["addresses", "symbols", "both", "--annotate", "--all"])
@pytest.mark.threads
def test_damage_anywhere_in_an_entry_changes_nothing(large_original, mode):
    # Without the ballast, no writer starts and races with the next round.
    sh(f"gcc -g {large_original}.c -o small")
    fill("-e small")
    [entry] = entries()
    intact = entry.read_bytes()
    assert len(intact) > 3 * CHUNK
    arguments = "-fi -e small" + (f" {mode}" if mode.startswith("--") else "")
    names = [f"step{n}_{'x' * 40}" for n in range(200)]
    symbols = [f"{name}+1" for name in names]
    addresses = list(range(0x1000, bytes_of("small", "main").stop))
    # With both, the addresses are already in the batch when a symbol shows the damage.
    others = {
        "symbols": symbols,
        "both": addresses + symbols,
        "--annotate": [f"./small({name}+0x5) [0x0]\nNext:" for name in names],
    }
    queries = as_lines(others.get(mode, addresses))
    expected = ask(arguments, queries)
    assert expected.count(".c:") >= len(names)
    for offset in (*range(CHUNK // 2, len(intact), CHUNK), len(intact) - 1):
        entry.write_bytes(intact[:offset] + bytes([intact[offset] ^ 1]) + intact[offset + 1 :])
        assert ask(f"--cache {arguments}", queries) == expected
    for size in (0, len(intact) // 2):
        entry.write_bytes(intact[:size])
        assert ask(f"--cache {arguments}", queries) == expected


def test_a_name_never_becomes_options_of_the_writer(large):
    sh(f"cp {large} @name && mkdir tree")
    Path("name").write_text(f"{large} --write-index=injected")
    ask("--cache --search=tree --exe=@name main")
    wait_until(lambda: entries() or Path("injected").exists())
    assert not Path("injected").exists()


def test_damaged_entry_is_replaced(large):
    fill(f"-e {large}")
    [entry] = entries()
    intact = entry.read_bytes()
    with open(entry, "r+b") as file:
        file.seek(CHUNK + 1)
        file.write(bytes([intact[CHUNK + 1] ^ 1]))
    assert "damaged" in explained(f"--all -f -e {large}")
    wait_until(lambda: entries() and entry.read_bytes() == intact)


def test_refusal_is_remembered(large):
    arguments = f"--cache-size=8K -e {large} main"
    assert "started a writer" in explained(arguments)
    wait_until(lambda: list(FOLDER.glob("*.refused")))
    wait_for_writers()
    assert re.search("no writer .* more than --cache-size", explained(arguments))
    assert "started a writer" in explained(f"-e {large} main")
    wait_until(entries)
    wait_for_writers()
    assert stored() == entries()


def test_least_recently_used_goes_first_and_strangers_stay(program):
    for name in "abc":
        shutil.copy(program, name)
    fill("-e a")
    fill("-e b")
    strangers = [write(FOLDER / name, "x" * 99999) for name in ("notes.index", "0" * 16 + ".txt")]
    size = max(entry.stat().st_size for entry in entries() if entry not in strangers)
    for entry in stored():
        os.utime(entry, (1, 1))
    assert is_hit("-e a main")
    fill(f"--cache-size={size * 5 // 2} -e c")
    assert [is_hit(f"-e {name} main") for name in "abc"] == [True, False, True]
    assert all(stranger.exists() for stranger in strangers)


def test_unfit_folder_changes_nothing(large):
    fill(f"-e {large}")
    FOLDER.chmod(0o777)
    assert "others can write" in explained(f"-e {large} main")
    assert "others can write" in refusal(f"--cache --write-index -e {large}")
    expected = ask(f"-e {large} main")
    os.mkdir("read-only", 0o500)
    for folder in (large, f"{large}/below", "read-only", "read-only/below"):
        assert ask(f"--cache={folder} -e {large} main") == expected
    homeless = {k: v for k, v in os.environ.items() if k not in ("HOME", "XDG_CACHE_HOME")}
    assert "neither" in explained(f"-e {large} main", env=homeless)
    ask(f"--cache --write-index -e {large}", env={**homeless, "HOME": os.path.abspath("home")})
    assert list(Path("home/.cache/fast-addr2line").glob("*.index"))


@pytest.mark.parametrize("size", ["", "G", "-1", "1X", "1GB", "99999999T"])
def test_bad_size_is_refused(size):
    assert "is not a size" in refusal(f"--cache-size={size}")


@pytest.mark.starves
@pytest.mark.parametrize("size", [0, CHUNK])
def test_writer_that_fails_to_save_is_not_started_again(large, size):
    """With a limit of 0, it cannot even say why."""
    environment = with_preload(f"""
        #define _GNU_SOURCE
        #include <errno.h>
        #include <signal.h>
        #include <string.h>
        #include <sys/resource.h>
        __attribute__((constructor)) static void limit(void) {{
            if (strcmp(program_invocation_name, "addr2line-cache") == 0)
                setrlimit(RLIMIT_FSIZE, &(struct rlimit){{{size}, {size}}});
        }}""")
    assert "started a writer" in explained(f"-e {large} main", env=environment)
    wait_until(stored)
    wait_for_writers()
    assert re.search("no writer.*(not finish|too large)", explained(f"-e {large} main"))


def test_large_file_is_not_passed_over_for_small_ones(large, large_original):
    write("more.s", BALLAST.replace("1 << 20", "8 << 20"))
    sh(f"gcc -g {large_original}.c more.s -o larger; cp large second; cp large third")
    environment = hindered('while (access("go", F_OK) != 0) usleep(1000)')
    try:
        for count, name in enumerate(("large", "second", "larger"), 1):
            assert "started a writer" in explained(f"-e {name} main", env=environment)
            wait_until(lambda count=count: len(list(FOLDER.glob("*.new-*"))) == count)
        assert "other writers are at work" in explained("-e third main")
    finally:
        write("go", "")
    wait_for_writers()
    assert is_hit("-e larger main")


def with_frozen_times():
    """Makes every file look as it would in a reproducible image."""
    return with_preload("""
        #include <fcntl.h>
        #include <sys/stat.h>
        int stat(const char *path, struct stat *status) {
            int result = fstatat(AT_FDCWD, path, status, 0);
            status->st_mtim = status->st_ctim = (struct timespec){1, 1};
            return result;
        }
        int stat64(const char *, struct stat *) __attribute__((alias("stat")));""")


def test_another_build_with_the_same_inode_and_times_is_noticed(program):
    environment = with_frozen_times()
    ask(f"--cache --write-index -e {program}", env=environment)
    assert is_hit(f"-e {program} drive", env=environment)
    digits = bytes.fromhex(build_id(program))
    Path(program).write_bytes(Path(program).read_bytes().replace(digits, digits[::-1]))
    assert "out of date" in explained(f"-e {program} drive", env=environment)


def test_the_right_to_read_a_file_counts():
    split_off_debug_file()
    forbidden = with_preload("""
        #define _GNU_SOURCE
        #include <errno.h>
        #include <string.h>
        #include <sys/syscall.h>
        #include <unistd.h>
        static int refuses(const char *path) { return strstr(path, ".debug") && (errno = EACCES); }
        int open64(const char *path, int flags, int mode) {
            return refuses(path) ? -1 : syscall(SYS_openat, -100, path, flags, mode);
        }
        int open(const char *, int, int) __attribute__((alias("open64")));
        int faccessat(int folder, const char *path, int mode, int flags) {
            return refuses(path) ? -1 : syscall(SYS_faccessat, folder, path, mode);
        }""")
    assert b"Permission denied" in run("--cache --write-index -e prog", env=forbidden).stderr
    fill("-e prog")
    assert is_hit("-e prog 0x1000")
    assert "out of date" in explained("-e prog 0x1000", env=forbidden)


def test_debuginfod_may_touch_its_files(program, monkeypatch):
    strip_to_debug_file(program, f"server/buildid/{build_id(program)}/debuginfo", link=False)
    monkeypatch.setenv("DEBUGINFOD_URLS", Path("server").absolute().as_uri())
    monkeypatch.setenv("DEBUGINFOD_CACHE_PATH", os.path.abspath("downloads"))
    fill(f"--debuginfod -e {program}")
    [download] = Path("downloads").glob("*/debuginfo")
    os.utime(download)
    assert is_hit(f"--debuginfod -e {program} drive")


def test_entry_repeats_the_warning_of_a_stale_debug_file():
    sh(f"echo >>{split_off_debug_file()}")
    assert b"another build" in run("--cache --write-index -e prog").stderr
    assert is_hit("-e prog 0x1000")
    assert run("--cache -e prog 0x1000").stderr.count(b"prog.debug does not match") == 1


def test_nothing_is_made_in_another_users_home(large):
    os.mkdir("home")
    pretence = {}
    if os.geteuid() == 0:
        os.chown("home", 12345, 12345)
    else:
        pretence = with_preload("unsigned geteuid(void) { return 0; }")
    home = os.path.abspath("home")
    bare = {k: v for k, v in {**os.environ, **pretence}.items() if k != "XDG_CACHE_HOME"}
    for flag, variables in (
        ("--cache", {"HOME": home}),
        ("--cache=~/mine", {"HOME": home}),
        ("--cache=home/mine", {"HOME": home}),
        (f"--cache={home}/mine", {"HOME": "/", "SUDO_UID": "12345"}),
        ("--cache", {"HOME": "/", "XDG_CACHE_HOME": f"{home}/.cache"}),
    ):
        said = run(f"{flag} --explain -e {large} main", env={**bare, **variables}).stderr
        assert b"belongs to another user" in said
    assert not os.listdir("home")


def test_only_a_folder_of_our_own_files_is_tagged(program):
    fill(f"-e {program}")
    assert (
        (FOLDER / "CACHEDIR.TAG")
        .read_text()
        .startswith("Signature: 8a477f597d28d172789f06886806bc55\n")
    )
    write("mixed/thesis", "")
    os.chmod("mixed", 0o700)
    ask(f"--cache=mixed --write-index -e {program}")
    assert not Path("mixed/CACHEDIR.TAG").exists()
