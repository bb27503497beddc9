"""Relocations in debug sections, and sections that share a name."""

import re
from pathlib import Path

import pytest
from harness import (
    as_lines,
    ask,
    build,
    check_inlines,
    has_multiarch_libbfd,
    relocation_warning,
    run,
    sh,
    stack,
    symbol_table,
    write,
)

from testkit import answers, typical
from testkit.dwarf import Die, Dwarf, Lines
from testkit.elf import (
    SHT_REL,
    SHT_RELA,
    X86_64,
    Machine,
    Relocation,
    Symbol,
    relocation_table,
    typed,
    write_elf,
)

RISCV, LOONGARCH, BPF = Machine(243), Machine(258), Machine(247)
AVR, MSP430X, XTENSA = Machine(83, 4), Machine(105, 4), Machine(94, 4)
START, END = 1, 2  # symbols, 0x21 bytes apart
SYMBOLS = [Symbol("start", 0x10, 0x21), Symbol("end", 0x31, 1)]


def write_object(machine, address_type, name=b"name", changes=(), kind=SHT_RELA, more=()):
    """Writes one function at `start`. The `changes` are relocations of the bytes of its name."""
    mark = 0x5A5A5A5A
    dwarf = Dwarf(machine=machine)
    extent = {"low_pc": ("addr", mark), "high_pc": ("data1", 0x21)}
    root = dwarf.root("a.c", [Die("subprogram", name=("strp", name), **extent)],
                      [Lines([(mark, 3)], mark + 0x21)], **extent)  # fmt: skip
    root.attributes = [pair for pair in root.attributes if pair[0] != "ranges"]
    dwarf.unit(root)
    sections, tables = dwarf.sections(), {}
    for number, (section, data) in enumerate(sections.items(), 4):
        places = re.finditer(re.escape(dwarf.address(mark)), data)
        entries = [Relocation(place.start(), address_type, START) for place in places]
        entries += changes if section == ".debug_str" else []
        sections[section] = data.replace(dwarf.address(mark), dwarf.address(0))
        prefix = ".rela" if kind == SHT_RELA else ".rel"
        tables[prefix + section] = relocation_table(entries, number, machine, kind)
    write_elf(Path("a.o"), sections | tables | dict(more), SYMBOLS, machine, range(0x100), True)


def name_in_object():
    result = run("-fs -e a.o start+1")
    name, place = result.stdout.splitlines()
    assert (result.returncode, place) == (0, b"a.c:3")
    return name, result.stderr


@pytest.mark.parametrize("target", ["avr", "bpfel", "bpfeb", "hexagon", "msp430", "riscv32",
                                    "sparc", "sparcv9", "powerpc", "mips64", "armeb"])  # fmt: skip
def test_objects_from_clang(target):
    source = "volatile int v;\nvoid f(void) { v = 1; }\nvoid g(void) { v = 2; }\n"
    write("a.c", source)
    sh(f"clang --target={target} -fintegrated-as -g -O1 -ffunction-sections -c a.c")
    assert ask("-fps -e a.o f+0 g+0") == "f at a.c:2\ng at a.c:3\n"


@pytest.mark.parametrize("kind", [SHT_REL, SHT_RELA])
@pytest.mark.parametrize(
    ("machine", "address_type"),
    [(LOONGARCH, 2), (Machine(258, 4), 1), (BPF, 1), (XTENSA, 1), (Machine(93, 4), 4),
     (Machine(195, 4, True), 4), (Machine(252, 4), 1)],
)  # fmt: skip
def test_machines_without_a_compiler(machine, address_type, kind):
    write_object(machine, address_type, kind=kind)
    assert name_in_object() == (b"name", b"")


def distance(add, subtract, addend=0):
    return [Relocation(0, add, END, addend), Relocation(0, subtract, START)]


@pytest.mark.parametrize(
    ("machine", "address_type", "stored", "changes", "expected"),
    [
        (RISCV, 2, b"AAAA", distance(33, 37), b"bAAA"),
        (RISCV, 2, b"\xf0AAA", distance(34, 38), b"\x11BAA"),
        (RISCV, 2, b"AAAA", distance(35, 39), b"bAAA"),
        (RISCV, 2, b"AAAA", distance(53, 52), b"aAAA"),
        (RISCV, 2, b"AAAA", distance(54, 37), b"!AAA"),
        (RISCV, 2, b"AAAA", distance(60, 61), b"!AAA"),
        (RISCV, 2, b"\x81AAA", distance(60, 61, 0x2100), b"\xa1BAA"),
        (LOONGARCH, 2, b"\xf0\xffAA", distance(49, 54, 0x4100), b"\x11ABA"),
        (LOONGARCH, 2, b"bAAA", distance(105, 106), b"CAAA"),
        (LOONGARCH, 2, b"\xf0AAA", distance(107, 108), b"\x91BAA"),
        (AVR, 1, b"AAAA", [Relocation(0, 32, END)], b"AAAA"),
        (XTENSA, 1, b"AAAA", [Relocation(0, 19, END), Relocation(0, 58, END)], b"AAAA"),
        (XTENSA, 1, b"AAAA", [Relocation(0, 1, 0, 1)], b"BAAA"),
        (MSP430X, 1, b"AAAA", [Relocation(0, 21, START, -16), Relocation(0, 3, END)], b"!AAA"),
        (MSP430X, 1, b"AAAA", [Relocation(0, 23, START), Relocation(0, 22, END)], b"!AAA"),
        (BPF, 2, b"AAAA", [Relocation(0, 11, END)], b"AAAB"),
    ],
)  # fmt: skip
def test_arithmetic(machine, address_type, stored, changes, expected):
    write_object(machine, address_type, stored, changes)
    assert name_in_object() == (expected, b"")


@pytest.mark.parametrize(
    "bad",
    [Relocation(0, 0xEE, END), Relocation(0, 10, 99), Relocation(2, 10, END),
     Relocation(2**64 - 2, 10, END), Relocation(0, 10, END, 2**40)],
)  # fmt: skip
def test_a_bad_relocation_does_not_stop_the_next(bad):
    write_object(
        X86_64, 1, changes=[bad, bad, Relocation(0, 10, 0, int.from_bytes(b"good", "little"))]
    )
    name, warning = name_in_object()
    assert name == b"good"
    assert relocation_warning("a.o", ".debug_str").fullmatch(warning), warning


def test_a_type_that_only_libbfd_knows():
    text = sh(f"gcc -g -S {write('a.c', 'void function(void) {}')} -o -")
    text = text.replace('.string\t"function"', ".reloc ., R_X86_64_8, 0x46\n.byte 0, 0")
    sh(f"gcc -c {write('a.s', text)}")
    assert ask("-fps -e a.o function+0") == "F at a.c:1\n"


def test_a_machine_that_only_libbfd_knows():
    write_object(Machine(4, 4, True), 1)  # m68k
    if has_multiarch_libbfd():
        assert name_in_object() == (b"name", b"")
    else:
        assert b"ELF machine 4 is not supported" in run("-e a.o start+0").stderr


def test_a_machine_that_nobody_knows():
    write_object(Machine(0x7777), 1)
    result = run("-f -e a.o start+0")
    assert (result.returncode, result.stdout) == (0, b"start\n??:?\n")
    assert result.stderr.endswith(b"cannot relocate: ELF machine 30583 is not supported\n")


@pytest.mark.parametrize(("machine", "address_type"), [(X86_64, 1), (Machine(195, 4, True), 4)])
def test_a_section_of_a_type_that_libbfd_does_not_know(machine, address_type):
    write_object(machine, address_type, more={".attributes": typed(b"A", 0x70000055)})
    assert name_in_object() == (b"name", b"")


@pytest.mark.parametrize("compress", ["none", "zlib", "zlib-gnu"])
@pytest.mark.parametrize("sections", ["line", "*"])
def test_several_sections_of_one_name(sections, compress):
    for name in "abc":
        sh(f"gcc -g -c {write(f'{name}.c', f'void {name}(void) {{}}')}")
    build("gcc -g -O2 -c", "inlines.c", "d.o")
    sh(f"ld -r '--unique=.debug_{sections}' a.o b.o d.o c.o -o all.o")
    sh(f"objcopy --compress-debug-sections={compress} all.o")
    assert ask("-fps -e all.o a+0 b+0 c+0") == "a at a.c:1\nb at b.c:1\nc at c.c:1\n"
    check_inlines("all.o", [f"drive+{n}" for n in range(symbol_table("all.o")["drive"][1])])


def test_debug_sections_in_comdat_groups():
    for name in "ab":
        source = write(f"{name}.c", f"void {name}(void) {{}}")
        text = sh(f"gcc -g -gno-as-loc-support -S {source} -o -")
        grouped = rf'\1,"G",@progbits,{name},comdat'
        text = re.sub(r'(\.debug_(?:info|line|abbrev)),"",@progbits', grouped, text)
        sh(f"gcc -c {write(f'{name}.s', text)}")
    sh("ld -r a.o b.o -o all.o")
    assert [stack("all.o", f"{name}+0") for name in "ab"] == [[("a", "a.c:1")], [("b", "b.c:1")]]


def test_a_large_section_is_relocated_as_it_is_read():
    """Its table steps back, and some fields lie across the ends of chunks."""
    module = typical.write_program(Path("module"), 12, is_module=True)
    addresses = module.starts[::7]
    expected = list(map(module.answer_at, addresses))
    assert answers.parse(ask("-afi -e module", as_lines(addresses)).encode()) == expected
    for index in range(0, len(addresses), len(addresses) // 10):
        output = ask(f"-afi -e module {addresses[index]:#x}")
        assert answers.parse(output.encode()) == [expected[index]]


@pytest.mark.parametrize("compiler", ["riscv64-linux-gnu-gcc", "clang --target=i386-linux"])
@pytest.mark.parametrize("compress", ["", "-gz"])
def test_many_chunks_with_pairs_or_stored_addends(compiler, compress):
    count = 1500
    write(
        "a.c",
        "volatile int v;\n" + "".join(f"void f{n}(void) {{ v = {n}; }}\n" for n in range(count)),
    )
    sh(f"{compiler} -g {compress} -c a.c")
    output = ask("-fps -e a.o", as_lines(f"f{n}+0" for n in range(count)))
    assert output == "".join(f"f{n} at a.c:{n + 2}\n" for n in range(count))
