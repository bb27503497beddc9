"""GNU's command line, input and output forms."""

import itertools
import os
import re
from pathlib import Path

import pytest
from harness import (
    ADDR2LINE,
    CC_32_BIT,
    GNU,
    NOT_FOUND,
    POKE,
    ROOT,
    as_lines,
    ask,
    build,
    bytes_of,
    line_of,
    poke_address,
    refusal,
    run,
    section_bytes,
    sh,
    stack,
    stacks,
    start_of,
    write,
)


def test_every_output_form_equals_gnus(program):
    queries = as_lines([poke_address(program), start_of(program, "_start"), 0, 2**64 - 1, "main+2"])
    for count in range(6):
        for flags in itertools.combinations(["-a", "-f", "-i", "-p", "-s"], count):
            arguments = [*flags, "-e", program]
            assert ask(arguments, queries) == ask(arguments, queries, tool=GNU)


def test_pretty_form(program):
    address = poke_address(program)
    assert ask(f"-afips -e prog {address:x} 0") == (
        f"0x{address:016x}: poke at {POKE[0][1]}\n"
        f" (inlined by) pulse at {POKE[1][1]}\n"
        f" (inlined by) drive at {POKE[2][1]}\n"
        "0x0000000000000000: ?? ??:0\n"
    )


def test_input_forms_equal_gnus(program):
    address = f"{start_of(program, 'main'):x}"
    queries = [f"0X{address.upper()}\r", f" {address}zz", f"{address} 10", f"{address}+4", "0x"]
    queries += ["f" * 17, "add", "main", "main+010", "main + 0x3/0x20", "drive+-4", "main-4"]
    queries += [f"+{int(address, 16)}", "inlines.c", "nosuch+5", "", ",", "-1"]
    assert ask("-af -e prog", as_lines(queries)) == ask("-af -e prog", as_lines(queries), tool=GNU)


def test_every_abbreviation_that_gnu_accepts_keeps_its_meaning():
    build("g++ -O2 -gdwarf-4", "containers.cc")
    values = {"exe": "=prog", "section": "=.text", "target": "=elf64-x86-64"}
    names = "addresses basenames demangle exe functions inlines pretty-print section target"
    names += " recurse-limit recursion-limit no-recurse-limit no-recursion-limit"
    address = start_of("prog", "_ZN3dev5churnEl")
    for name in names.split():
        for length in range(1, len(name) + 1):
            arguments = f"-f -e prog --{name[:length]}{values.get(name, '')} {address:x} 3"
            assert ask(arguments) == ask(arguments, tool=GNU), arguments


def test_options_may_follow_addresses_and_the_last_file_wins(program):
    assert ask("main+0 -e missing -fseprog").startswith("main\ninlines.c:")
    assert ask("-e prog -- -f") == "??:0\n"
    os.rename(program, "a.out")
    assert ask("-f main+0", "ignored\n").count("\n") == 2


def test_argument_files(program):
    Path("outer").write_text("\ufeff-f\r\n@inner\r\n")
    Path("inner").write_text("-e 'prog' main+0")
    assert ask("@outer @missing").splitlines()[0::2] == ["main", "??"]
    assert "@-file refers to a directory" in refusal("@.")
    assert "too many @-files" in refusal("@" + write("loop", "@loop"))


@pytest.mark.parametrize(
    "arguments",
    ["-e missing", "-e .", "-e /dev/null", "-e empty", "-e junk", "-e cut", "-e lib.a", "-e prog/x",
     "-e prog -j .nosuch", "-e prog -b nosuch", "-e prog --demangle=nosuch", "-e bad.gz"],
)  # fmt: skip
def test_errors_equal_gnus(program, arguments):
    sh("touch empty; echo 'not an object' >junk; head -c 600 prog >cut; ar rc lib.a prog")
    sh("gzip <prog | head -c 500 >bad.gz")
    ours, gnus = run(f"{arguments} 0"), run(f"{arguments} 0", tool=GNU)
    assert (ours.returncode, ours.stdout) == (1, b"")
    assert ours.stderr.removeprefix(ADDR2LINE.encode()) == gnus.stderr.removeprefix(bytes(GNU))


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        ("-z", "--help lists"),
        ("--nosuch", "--help lists"),
        ("-e", "--help lists"),
        ("--exe", "--help lists"),
        ("--anotate", "did you mean --annotate?"),
        ("-f -annotate", "did you mean --annotate?"),
        ("--JSON", "did you mean --json?"),
        ("--serach=store 0x10", "did you mean --search?"),
        ("--executable=prog", "did you mean --exe?"),
        ("--inline-frames", "did you mean --inlines?"),
    ],
)
def test_a_bad_option_gets_its_error_and_the_nearest_option(arguments, advice):
    result = run(arguments)
    assert (result.returncode, result.stdout) == (1, b"")
    error, hint = result.stderr.decode().splitlines()
    assert "option" in error
    assert advice in hint


def test_a_file_among_the_addresses_gets_advice(program):
    write("oops.txt", "a log\n")
    assert b"write -e prog" in run("prog 0x1e").stderr
    assert b"add --annotate" in run("oops.txt").stderr
    result = run("-e prog oops.txt")
    assert (result.returncode, result.stdout) == (0, b"??:0\n")
    assert b"add --annotate" in result.stderr
    sh("cp prog main")
    assert run("-e main main").stderr == b""
    pasted = run("--explain -e prog", "Jan  3 04:05:06 host kernel: it has crashed\n")
    assert b"for a log, use --annotate" in pasted.stderr


def test_a_search_folder_that_does_not_exist_draws_a_warning(program):
    result = run("--search=symbols -f -e prog main")
    assert (result.returncode, result.stdout[:5]) == (0, b"main\n")
    assert b"warning: cannot search 'symbols': No such file" in result.stderr


def test_help_and_version():
    assert ask("-h") == ask("-H") == ask("-i --help")
    assert re.search(r"supported targets:.* elf64-", ask("-h"))
    assert ask("-v") == ask("-V") == ask("--version")
    title = r"GNU addr2line compatible \(fast-addr2line [\d.]+\) 2\.46"
    assert re.match(title + r"\n.*BFD 2\.\d+", ask("-v"))
    assert sh(f"{ADDR2LINE} --help >&- 2>&-; echo $?") == "0\n"


def test_help_manual_and_completion_cover_every_option():
    rows = (ROOT / "src/cli/options.c").read_text().split("rows[] = {")[1].split("};")[0]
    options = {f"--{name}" for name in re.findall(r'[{ ]"([a-z-]{3,})"[,}]', rows)}
    assert len(options) > 30
    manual = (ROOT / "man/addr2line.1").read_text().replace(r"\-", "-")
    assert {option for option in options if option not in manual} == set()
    options -= {"--recursion-limit", "--no-recursion-limit"}
    assert {option for option in options if option not in ask("--help")} == set()
    assert options <= {word.rstrip("=") for word in complete("--")}


def complete(*words):
    script = f"""
        . /usr/share/bash-completion/bash_completion; . {ROOT}/src/cli/completion.bash
        compopt() {{ :; }}
        COMP_WORDS=(addr2line {" ".join(words)}); COMP_CWORD={len(words)}
        COMP_LINE="addr2line {" ".join(words).replace(" = ", "=")}"; COMP_POINT=${{#COMP_LINE}}
        _fast_addr2line {ADDR2LINE}; echo "${{COMPREPLY[@]}}"
    """
    return sh(f"bash {write('complete.sh', script)}").split()


def test_completion_of_values(program):
    assert complete("--resolver", "=", "b") == ["bfd"]
    assert complete("--demangle", "=", "r") == ["rust"]
    assert complete("-e", "pr") == ["prog"]
    assert complete("-e", "prog", "-j", ".te") == [".text"]
    assert "elf64-x86-64" in complete("-b", "elf64")


def test_demangling():
    build("g++ -O2 -g", "containers.cc")
    for query in ("_ZN3dev5churnEl+0", "'dev::churn(long)+0'"):
        assert ask(f"-Cf -e prog {query}").startswith("dev::churn(long)\n")
    for flags in ("", "--demangle=none"):
        assert ask(f"-f {flags} -e prog _ZN3dev5churnEl").startswith("_ZN3dev5churnEl\n")
    assert ask("-f --demangle=gnat -r -e prog _ZN3dev5churnEl").startswith("<_ZN3dev5churnEl>\n")
    assert ask("-Cf -e prog dev::churn+0") == "??\n??:0\n"


def test_section_offsets(program):
    text = section_bytes(program)
    assert stack(program, poke_address(program) - text.start, "-j .text") == POKE
    assert stack(program, len(text), "-j .text") == NOT_FOUND
    assert stack(program, 0, "-j .debug_info") == NOT_FOUND


def test_32_bit_files_mask_the_input():
    build(f"{CC_32_BIT} -O2 -g", "inlines.c")
    address = poke_address("prog")
    assert ask(f"-af -e prog {address + 2**32:x}").startswith(f"0x{address:08x}\npoke\n")


def test_discriminators_repeat_on_callers():
    build("gcc -O2 -gdwarf-4", "workload.c")
    queries = as_lines(bytes_of("prog", "work"))
    output = ask("-i -e prog", queries)
    assert "(discriminator " in output
    assert output == ask("-i -e prog", queries, tool=GNU)


@pytest.mark.parametrize("resolver", ["auto", "bfd"])
def test_data_addresses(program, resolver):
    address = start_of(program, "limit")
    exact, interior = stacks(program, [address, address + 1], f"--resolver={resolver}")
    assert exact[0][1] == line_of("inlines.c", "limit")
    if resolver == "auto":
        assert exact == interior == [("limit", line_of("inlines.c", "limit"))]
    else:
        queries = as_lines(section_bytes(program, ".data"))
        assert ask("--resolver=bfd -f -e prog", queries) == ask("-f -e prog", queries, tool=GNU)


def test_both_resolvers_agree():
    build("gcc -O2 -gdwarf-4", "workload.c")
    queries = as_lines([*section_bytes("prog"), *section_bytes("prog", ".plt")])
    assert ask("-afi -e prog", queries) == ask("--resolver=bfd -afi -e prog", queries)
