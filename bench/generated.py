"""Benchmark inputs that are built here."""

import random
import re
from pathlib import Path

from corpus import sampling
from corpus.cache import CACHE, cached
from corpus.commands import output_of
from testkit.answers import Answer, Frame
from testkit.dwarf import Die, Dwarf, Lines, function
from testkit.elf import TEXT, Symbol, replace_in_sections, write_elf

SOURCES = Path(__file__).absolute().parent

FUNCTION_SIZE = 48
FUNCTION_SPACING = 64
FUNCTIONS_PER_UNIT = 95

# Each copy has its own number for this one. There are enough types for -gz to find it worthwhile to
# compress the entries, the abbreviations and the strings.
PLACEHOLDER = "99999"
SPLIT_UNIT = """\
struct device99999 { volatile int status_register, control_register, data_register; };
struct request99999 { unsigned long request_offset; unsigned short request_length; char *buffer; };
static inline void inner99999(struct device99999 *device) { device->control_register = 1; }
int outer99999(struct device99999 *device, const struct request99999 *request) {
    inner99999(device);
    return device->status_register + request->request_length;
}
"""


def start_of(index: int) -> int:
    return TEXT + index * FUNCTION_SPACING


def symbol_name(index: int) -> str:
    return f"module{index % 997}_function{index}"


def small_program() -> Path:
    def build(folder: Path) -> None:
        output_of(["gcc", "-g", "-O2", "-o", folder / "small", SOURCES / "programs/small.c"])

    return cached("small", build) / "small"


def symbols_only(count: int) -> Path:
    def build(folder: Path) -> None:
        symbols = (
            Symbol(symbol_name(i), start_of(i), FUNCTION_SIZE) for i in sampling.shuffled(count)
        )
        write_elf(folder / "program", {}, symbols, text=range(TEXT, start_of(count)))

    return cached(f"symbols-{count}", build) / "program"


def interleaved(unit_count: int) -> Path:
    """Neighbouring functions belong to different units, as after a linker has ordered them."""

    def build(folder: Path) -> None:
        dwarf = Dwarf()
        total = unit_count * FUNCTIONS_PER_UNIT
        for unit in range(unit_count):
            functions: list[Die] = []
            sequences = []
            for index in range(unit, total, unit_count):
                low, line = start_of(index), 10 * len(functions) + 1
                functions.append(function(symbol_name(index), low, FUNCTION_SIZE))
                rows = [(low + 12 * row, line + row) for row in range(4)]
                sequences.append(Lines(rows, low + FUNCTION_SIZE))
            dwarf.listed_unit(f"unit{unit}.c", functions, sequences)
        write_elf(folder / "program", dwarf.sections(), text=range(TEXT, start_of(total)))

    return cached(f"interleaved-{unit_count}", build) / "program"


def compiled_split_answer(function_name: str) -> Answer:
    """Returns the frames at the start of a function of compiled_split(), as -s prints them."""
    number = function_name.removeprefix("outer")
    return Frame(f"inner{number}", f"unit{number}.c:3"), Frame(function_name, f"unit{number}.c:5")


def compiled_split(unit_count: int) -> Path:
    """Compiles one unit and renumbers copies of it, since compiling each would take minutes."""
    name = f"compiled-split-{unit_count}"

    def build(folder: Path) -> None:
        source = folder / f"unit{PLACEHOLDER}.c"
        source.write_text(SPLIT_UNIT)
        # The folder moves once it is complete, and other tools seek .dwo files only where it says.
        final_place = f"-fdebug-prefix-map={folder.resolve()}={CACHE / name}"
        flags = ["-O2", "-gdwarf-5", "-gz", "-gsplit-dwarf", "-fcf-protection=none", final_place]
        output_of(["gcc", *flags, "-c", source.name], folder)
        dump = output_of(["readelf", "--debug-dump=info", source.with_suffix(".dwo")])
        dwo_id = int(re.findall(r"DWO ID: +(\w+)", dump)[0], 16).to_bytes(8, "little")
        templates = {suffix: source.with_suffix(suffix).read_bytes() for suffix in (".o", ".dwo")}

        generator = random.Random(sampling.SEED)
        numbers = [str(unit).zfill(len(PLACEHOLDER)) for unit in range(unit_count)]
        for number in numbers:
            changes = {PLACEHOLDER.encode(): number.encode(), dwo_id: generator.randbytes(8)}
            for suffix, image in templates.items():
                (folder / f"unit{number}{suffix}").write_bytes(replace_in_sections(image, changes))
        objects = [f"unit{number}.o" for number in numbers]
        output_of(["gcc", "-gz", "-nostdlib", "-Wl,-e,0", "-o", "program", *objects], folder)
        for leftover in [*folder.glob("*.o"), source, source.with_suffix(".dwo")]:
            leftover.unlink()

    return cached(name, build) / "program"


def large_clang_library(is_shuffled: bool) -> Path:
    """2 GB of DWARF 5 without .debug_aranges: one heavy unit, 1,500 times under other names. The
    shuffled one has its functions in no relation to the order of its units."""

    def build(folder: Path) -> None:
        flags = ["-std=c++17", "-O2", "-gdwarf-5", "-fstandalone-debug", "-ffunction-sections"]
        source = SOURCES / "programs/heavy.cc"
        output_of(["clang++", *flags, "-fno-exceptions", "-fPIC", "-c", source], folder)
        unit = (folder / "heavy.o").read_bytes()
        objects = [f"copy{number}.o" for number in range(1500)]
        for number, name in enumerate(objects):
            copy = unit.replace(b"__detail", b"__d%05d" % number)
            copy = copy.replace(b"__cxx11", b"__c%04d" % number)
            (folder / name).write_bytes(copy.replace(b"entry99999", b"entry%05d" % number))
        order = [f"--shuffle-sections=.text*={sampling.SEED}"] if is_shuffled else []
        output_of(
            [
                "ld.lld",
                "-shared",
                "-Bsymbolic",
                "--build-id=fast",
                *order,
                "-o",
                "library",
                *objects,
            ],
            folder,
        )
        for leftover in folder.glob("*.o"):
            leftover.unlink()

    return cached("large-clang-shuffled" if is_shuffled else "large-clang", build) / "library"
