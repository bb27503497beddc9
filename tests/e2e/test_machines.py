"""Relocatable files, other machines and other formats."""

import os
import re
from pathlib import Path

import pytest
from harness import (
    ADDR2LINE,
    BARE,
    GNU,
    NOT_FOUND,
    as_lines,
    ask,
    build,
    bytes_of,
    check_inlines,
    line_of,
    native_only,
    poke_address,
    relocation_warning,
    run,
    section_bytes,
    sh,
    spoil_first_relocation,
    stack,
    stacks,
    start_of,
    symbol_table,
    write,
)

LLD = ["i386-linux-gnu", "armv7a-none-eabi", "thumbv7m-none-eabi", "aarch64-none-elf",
       "mips-linux-gnu", "mips64el-linux-gnuabi64", "powerpc64le-linux-gnu"]  # fmt: skip
TOOLCHAINS = {
    **{target: (f"clang --target={target}", "ld.lld") for target in LLD},
    "s390x": ("clang --target=s390x-linux-gnu", "s390x-linux-gnu-ld"),
    "riscv64": ("riscv64-linux-gnu-gcc -mrelax", "riscv64-linux-gnu-ld"),
    "ppc64-elfv1": ("powerpc64-linux-gnu-gcc -mabi=elfv1", "powerpc64-linux-gnu-ld"),
}


def offsets_into(binary, function):
    return [f"{function}+{offset}" for offset in range(symbol_table(binary)[function][1])]


@pytest.mark.parametrize("machine", TOOLCHAINS)
def test_linked_files_and_objects(machine):
    compiler, linker = TOOLCHAINS[machine]
    build(f"{compiler} -O2 -g -ffunction-sections -c", "inlines.c", "a.o")
    sh(f"{linker} -e main a.o -o prog")
    check_inlines("prog", offsets_into("prog", "drive"))
    check_inlines("a.o", offsets_into("a.o", "drive"))
    check_inlines("a.o", range(symbol_table("a.o")["drive"][1]), "-j .text.drive")


@pytest.mark.parametrize("compiler", ["gcc", "clang --target=aarch64-linux-gnu -fuse-ld=lld"])
@native_only
def test_linked_files_outlive_the_multiarch_libbfd(compiler):
    build(f"{compiler} -O2 -g {BARE}", "inlines.c")
    names = set(re.findall(rb"libbfd-[.\w]+-multiarch\.so", Path(ADDR2LINE).read_bytes()))
    on_demand = {name.decode() for name in names} - set(sh(f"ldd {ADDR2LINE}").split())
    for name in on_demand:
        write(f"broken/{name}", "")

    arguments = f"-fi -e prog {poke_address('prog'):x}"
    result = run(arguments, env={**os.environ, "LD_LIBRARY_PATH": "broken"})
    assert (result.returncode, result.stdout.decode()) == (0, ask(arguments))
    is_foreign = compiler != "gcc" and os.uname().machine != "aarch64"
    assert result.stderr.count(b"from binutils-multiarch") == len(on_demand) * is_foreign


def test_gnutarget_takes_what_the_target_option_takes():
    build("gcc -O2 -g", "inlines.c")
    arguments = f"-e prog {poke_address('prog'):x}"
    by_option = run(f"-b elf64-littleaarch64 {arguments}")
    by_variable = run(arguments, env={**os.environ, "GNUTARGET": "elf64-littleaarch64"})
    assert (by_variable.stdout, by_variable.stderr) == (by_option.stdout, by_option.stderr)


@pytest.mark.parametrize("machine", TOOLCHAINS)
def test_symbols_without_dwarf(machine):
    compiler, linker = TOOLCHAINS[machine]
    build(f"{compiler} -O2 -c", "inlines.c", "a.o")
    sh(f"{linker} -e main a.o -o prog")
    queries = offsets_into("prog", "drive")
    addresses = [int(line, 16) for line in ask("-a -e prog", as_lines(queries)).split()[0::2]]
    assert set(addresses) <= set(section_bytes("prog"))
    assert {frames[0][0] for frames in stacks("prog", queries + addresses)} == {"drive"}


@pytest.mark.parametrize("target", ["aarch64-none-elf", "thumbv7m-none-eabi"])
def test_mapping_symbols_are_never_names(target):
    write("a.s", ".globl f\n.type f,%function\nf: nop\nnop\n.word 1\nnop\n.size f,.-f\n")
    sh(f"clang --target={target} -c a.s; ld.lld -e f a.o -o prog")
    assert {frames[0][0] for frames in stacks("prog", section_bytes("prog"))} == {"f"}


def test_mips_kernel_addresses_are_not_sign_extended():
    build("clang --target=mips-linux-gnu -O2 -g -c", "inlines.c", "a.o")
    sh("ld.lld -e main -Ttext=0x80010000 a.o -o prog")
    check_inlines("prog")
    check_inlines("prog", [address | 0xFFFFFFFF << 32 for address in bytes_of("prog", "drive")])


def test_an_unknown_relocation_costs_only_its_field():
    build("gcc -O2 -g -c", "module.c", "a.o")
    arguments = "-f -e a.o mod_read+0 mod_init+0"
    expected = ask(arguments)
    spoil_first_relocation("a.o", ".debug_info")
    result = run(arguments)
    assert (result.returncode, result.stdout.decode()) == (0, expected)
    assert relocation_warning("a.o", ".debug_info").fullmatch(result.stderr), result.stderr


@pytest.mark.parametrize("packer", ["cat", "xz", "zstd", "gzip"])
@pytest.mark.parametrize("resolver", ["auto", "bfd"])
def test_modules(packer, resolver):
    build("gcc -O1 -gdwarf-4 -c", "module.c", "mod.o")
    sh(f"ld -r mod.o -o mod.ko; {packer} <mod.ko >packed")
    for mark, section in (("init", ".init.text"), ("exit", ".exit.text"), ("read", ".text")):
        queries = offsets_into("mod.ko", f"mod_{mark}")
        found = stacks("packed", queries, f"--resolver={resolver}")
        assert {frames[-1][0] for frames in found} == {f"mod_{mark}"}
        assert line_of("module.c", mark) in [frames[-1][1] for frames in found]
        assert stacks("packed", range(len(queries)), f"-j {section}") == found
    assert stack("packed", "mod_read+0x1000") == NOT_FOUND


def test_an_object_without_a_section_equals_gnu():
    build("gcc -O2 -gdwarf-4 -ffunction-sections -c", "workload.c", "a.o")
    queries = as_lines(range(400))
    assert ask("-afi -e a.o", queries) == ask("-afi -e a.o", queries, tool=GNU)


def test_an_object_with_several_debug_info_sections():
    build("g++ -O2 -gdwarf-5 -fdebug-types-section -c", "containers.cc", "a.o")
    assert stack("a.o", "_ZN3dev5churnEl+0")[-1][0] == "_ZN3dev5churnEl"
    assert "stir" in str(stacks("a.o", offsets_into("a.o", "_ZN3dev5churnEl")))


def test_mingw_pe():
    build("x86_64-w64-mingw32-gcc -O2 -g", "inlines.c", "prog.exe")
    start = start_of("prog.exe", "drive")
    check_inlines("prog.exe", range(start, start + 24))
    found = stacks("prog.exe", range(start, start + 24))
    moved = [address - 0x140000000 + 0x7FF600000000 for address in range(start, start + 24)]
    assert stacks("prog.exe", moved, "--load-address=7ff600000000") == found
    # Only the unit reader knows columns.
    assert '"column":null' not in ask(f"--json -e prog.exe {start:x}")
    plain = as_lines([start_of("prog.exe", "malloc")])
    assert ask("-f -e prog.exe", plain) == ask("-f -e prog.exe", plain, tool=GNU)


def test_pe_has_no_discriminators_in_text_as_in_gnu():
    build("x86_64-w64-mingw32-gcc -O2 -gdwarf-4", "workload.c", "prog.exe")
    start = start_of("prog.exe", "work")
    queries = as_lines(range(start, start + 300))
    assert ask("-fi -e prog.exe", queries) == ask("-fi -e prog.exe", queries, tool=GNU)
    assert re.search(r'"discriminator":\d', ask("--json -e prog.exe", queries))


def test_stabs():
    write("a.s", """
        .stabs "old.c",100,0,0,main
        .stabs "main:F1",36,0,0,main
        .globl main
        main: .stabn 68,0,7,0
        nop
        .stabn 68,0,8,1
        ret
    """)  # fmt: skip
    sh(f"gcc {BARE} a.s -o prog")
    assert stacks("prog", ["main+0", "main+1"]) == [[("main", "old.c:7")], [("main", "old.c:8")]]


def test_a_coff_object_goes_through_libbfd():
    build("x86_64-w64-mingw32-gcc -O2 -gdwarf-4 -c", "inlines.c", "a.obj")
    queries = as_lines([*range(40), "drive+0"])
    assert ask("-fi -e a.obj", queries) == ask("-fi -e a.obj", queries, tool=GNU)
    assert "inlines.c" in ask("-e a.obj drive+0")


@pytest.mark.parametrize("target", ["srec", "binary"])
def test_formats_without_debug_information(program, target):
    sh(f"objcopy -O {target} -j .text prog image")
    arguments = f"-af -b {target} -e image 0 {start_of(program, 'main'):x}"
    assert ask(arguments) == ask(arguments, tool=GNU)
