"""WebAssembly modules, and the traces that engines print."""

import re
import shutil
from pathlib import Path

import pytest
from harness import (
    POKE,
    answer_as_json,
    as_llvm_symbolizer,
    ask,
    build,
    check_cache,
    check_index,
    line_of,
    llvm_stacks,
    need,
    refusal,
    run,
    sh,
    stack,
    stacks,
    write,
)
from logs import CALLERS, added, are_refused, at

from testkit.dwarf import uleb

RUN = """
const code = new WebAssembly.Module(require("fs").readFileSync("prog.wasm"));
const wasm = new WebAssembly.Instance(code).exports;
new Int32Array(wasm.memory.buffer)[wasm.slot.value / 4] = -4;
try { wasm.main(); } catch (error) { console.log(error.stack); }
"""


def build_module(source="inlines.c", flags="-O2 -g", link="", target="wasm32"):
    build(f"clang --target={target} {flags} -c", source, "a.o")
    sh(f"wasm-ld -m{target} --no-entry --export=main {link} a.o -o prog.wasm")
    return "prog.wasm"


def code_of(module):
    """Returns the offsets of the code section's contents."""
    data, start = Path(module).read_bytes(), 8
    while True:
        length = re.match(rb"[\x80-\xff]*.", data[start + 1 :], re.DOTALL).end()
        size = sum((byte & 127) << 7 * n for n, byte in enumerate(data[start + 1 :][:length]))
        contents = range(start + 1 + length, start + 1 + length + size)
        if data[start] == 10:
            return contents
        start = contents.stop


def add_section(module, name, value, has_length=True):
    contents = uleb(len(name)) + name.encode() + (uleb(len(value)) if has_length else b"") + value
    with open(module, "ab") as file:
        file.write(b"\0" + uleb(len(contents)) + contents)


def poke_in(module):
    return code_of(module)[stacks(module, code_of(module)).index(POKE)]


@pytest.mark.parametrize("target", ["wasm32", "wasm64"])
@pytest.mark.parametrize("flags", ["-O0 -g", "-O2 -gdwarf-4", "-O2 -gdwarf-5"])
def test_agrees_with_llvm(target, flags):
    for module in (build_module(flags=flags, target=target), "a.o"):
        code = code_of(module)
        ours, theirs = stacks(module, code), llvm_stacks(module, range(len(code)))
        assert POKE in ours and ours == stacks(module, range(len(code)), "-j CODE")
        # LLVM takes the outermost name from a symbol at the wrong address.
        pairs = [(a, b) for a, b in zip(ours, theirs, strict=True) if b]
        assert pairs and all((a[:-1], a[-1][1]) == (b[:-1], b[-1][1]) for a, b in pairs)
        check_index(module, range(code.stop + 1))
    check_cache("prog.wasm", poke_in("prog.wasm"))


def test_adjust_vma_as_emsymbolizer_passes_it():
    """It passes the code section's offset if there is DWARF, and otherwise 0."""
    module = build_module()
    address, start = poke_in(module), code_of(module).start
    ask(f"--write-index=index -e {module}")
    for file in (module, "index"):
        for adjustment, asked in [(start, address), (start + 4096, address + 4096), (0, address)]:
            found = as_llvm_symbolizer(f"-s -e {file} --adjust-vma={adjustment} {asked}")
            assert re.findall(r"(.+)\n(.+):\d+\n", found) == POKE


def test_discarded_functions_never_answer():
    statements = "".join(f"port += {n};\n" for n in range(40))
    write("dead.c", f"extern volatile int port; void dead(void) {{ {statements} }}")
    sh("clang --target=wasm32 -g -c dead.c")
    module = build_module(link="dead.o")
    assert "dead" not in str(stacks(module, code_of(module)))
    # Older linkers, and wasm-opt, leave 0 where this one leaves -1.
    data = Path(module).read_bytes()
    Path(module).write_bytes(data.replace(b"\xff\xff\xff\xff", bytes(4)))
    assert "dead" not in str(stacks(module, code_of(module))) and poke_in(module)


def test_variables_have_their_own_addresses():
    module = build_module()
    address = int(re.search(r"^(\w+) . limit", sh("llvm-nm -n a.o"), re.MULTILINE)[1], 16) + 1024
    limit = [("limit", line_of("inlines.c", "limit"))]
    ask(f"--write-index=index -e {module}")
    for file in (module, "index"):
        assert stack(file, address + 1, "-j DATA") == limit != stack(file, address)
        assert as_llvm_symbolizer("", f"DATA {file} {address}\n").startswith(
            f"limit\n{address} 4\n"
        )


def test_names_without_dwarf():
    module = build_module("chain.c", "-O1")
    names = [frames[0][0] for frames in stacks(module, code_of(module)[1:])]
    assert {"crash", "middle", "outer"} < set(names) and "??" not in names
    answer = answer_as_json(f"-e {module} middle+1")
    assert answer["reason"] == "no-debug-info" and "wasm-opt" in answer["problem"]
    module = build_module("chain.c", "-O1", "--strip-all")
    assert {frames[0][0] for frames in stacks(module, code_of(module))} == {"??", "main"}


def test_dwarf_in_another_file():
    address = poke_in(build_module())
    sh("mkdir far && cp prog.wasm far/prog.debug.wasm && llvm-strip prog.wasm")
    address += code_of("prog.wasm").start - code_of("far/prog.debug.wasm").start
    add_section("prog.wasm", "external_debug_info", b"https://example.com/x/prog.debug.wasm?v=1")
    assert "prog.debug.wasm" in answer_as_json(f"-e prog.wasm {address:x}")["problem"]
    assert stack("prog.wasm", address, "--search=far") == POKE
    shutil.move("far/prog.debug.wasm", ".")
    assert stack("prog.wasm", address) == POKE

    shutil.move("prog.wasm", "kept.wasm")
    shutil.move(build_module(flags="-O0 -g"), "prog.debug.wasm")
    assert b"another build" in run(f"-e kept.wasm {address:x}").stderr


@pytest.mark.parametrize("has_length", [True, False])
@pytest.mark.parametrize("digits", ["a234", "0f34", "0234"])
def test_a_build_id_finds_a_module(has_length, digits):
    address = poke_in(build_module())
    add_section("prog.wasm", "build_id", bytes.fromhex(digits * 8), has_length)
    assert ask(f"-f --build-id={digits * 8} --search=. {address:x}").startswith("poke\n")


def trace_from_node(link=""):
    build_module("chain.c", "-O1 -g", f"--export=slot {link}")
    return sh(f"{need('node')} {write('run.cjs', RUN)}")


def in_chain(lines):
    """The linker may add a function of its own."""
    return [line.replace("__original_", "") for line in lines if "chain.c" in line]


def test_traces():
    log, expected = trace_from_node(), [at("crash", "fault", "chain.c"), *CALLERS]
    assert in_chain(added(log, "-e prog.wasm")) == expected
    frames = re.findall(r"function\[(\d+)\]:(0x\w+)", log)
    shapes = [
        "    at f (http://localhost:8000/prog.wasm?v=2:wasm-function[{1}]:{2})",
        "f@https://example.com/a/prog.wasm:wasm-function[{1}]:{2}",
        "    at prog.wasm.f (wasm://wasm/prog.wasm-8c2e1f3a:wasm-function[{1}]:{2})",
        "    at f (prog.wasm:{2})",
        "       {0}: {2:>6} - prog.wasm!<wasm function {1}>",
    ]
    for shape in shapes:
        text = "".join(shape.format(n, *frame) + "\n" for n, frame in enumerate(frames))
        assert in_chain(added(text, "--search=.")) == expected, shape
    renamed = "".join(
        shapes[1].replace("prog", "a1b2").format(0, *frame) + "\n" for frame in frames
    )
    assert in_chain(added(renamed, "-e prog.wasm")) == expected
    named = (
        f"wasm backtrace:\n  0: {frames[0][1]} - <unknown>!crash\n  1: {frames[1][1]} - middle\n"
    )
    assert added(named, "-e prog.wasm") == expected[:2]

    build_module("chain.c", "-O0 -g")
    assert are_refused(added(log, "-e prog.wasm"))


def test_a_component_is_named():
    Path("component").write_bytes(b"\0asm\x0d\0\1\0" + bytes(32))
    assert "WebAssembly component" in refusal("-e component 0")
