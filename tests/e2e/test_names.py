"""Which name a frame gets."""

import pytest
from harness import (
    GNU,
    ask,
    build,
    bytes_of,
    line_of,
    sh,
    stack,
    stacks,
    start_of,
    symbol_table,
    write,
)


@pytest.mark.parametrize("compiler", ["g++ -g", "g++ -g -flto", "clang++ -gline-tables-only"])
def test_cxx_inline_without_a_linkage_name(compiler):
    build(f"{compiler} -O2", "containers.cc")
    name = next(symbol for symbol in symbol_table("prog") if "churn" in symbol)
    found = [frames for frames in stacks("prog", bytes_of("prog", name)) if len(frames) == 2]
    assert {frames[0][0] for frames in found} == {"stir"}
    assert {frames[1][1] for frames in found} == {line_of("containers.cc", "churn")}


@pytest.mark.parametrize("compiler", ["g++ -g", "clang++ -gline-tables-only"])
def test_a_function_has_one_name_as_innermost_frame_and_as_caller(compiler):
    write("a.cc", """volatile int sink; static inline void poke(int x) { sink = x; }
        namespace { __attribute__((noinline)) int run(int x) { poke(x); return x * 3; } }
        int (*entry)(int) = run;""")  # fmt: skip
    sh(f"{compiler} -O1 -shared -fPIC a.cc -o prog")
    name = "_ZN12_GLOBAL__N_13runEi"
    found = stacks("prog", bytes_of("prog", name))
    assert {len(frames) for frames in found} == {1, 2}
    assert {frames[-1][0] for frames in found} == {name}
    assert {frames[0][0] for frames in stacks("prog", bytes_of("prog", name), "--outermost")} == {
        name
    }


def test_stabs_answer_beside_dwarf():
    write("old.s", """.stabs "old.c",100,0,0,old
        .stabs "old:F1",36,0,0,old
        .globl old
        old: .stabn 68,0,7,0
        ret
    """)  # fmt: skip
    sh("as old.s -o old.o")
    build("gcc -O2 -g -z noexecstack old.o", "inlines.c")
    assert stack("prog", "old+0") == [("old", "old.c:7")]
    assert stack("prog", "limit+0") == [("limit", line_of("inlines.c", "limit"))]


def test_a_static_cxx_function_gets_its_symbol_as_in_gnu():
    build("g++ -O2 -gdwarf-4", "containers.cc")
    for name in (symbol for symbol in symbol_table("prog") if "tally" in symbol):
        addresses = bytes_of("prog", name)
        plain = [
            a for a, s in zip(addresses, stacks("prog", addresses), strict=True) if len(s) == 1
        ]
        assert stack("prog", plain[0])[0][0] == name
        assert ask(f"-f -e prog {plain[0]:x}") == ask(f"-f -e prog {plain[0]:x}", tool=GNU)


def test_a_function_whose_symbol_was_stripped_is_not_named_after_its_neighbour():
    write("a.cc", "int before() { return 1; }\nstatic int local() { return 2; }\nauto f = local;")
    sh("g++ -g -shared -fPIC a.cc -o prog")
    address = start_of("prog", "_ZL5localv")
    sh("objcopy --strip-symbol=_ZL5localv prog")
    assert stack("prog", address) == [("local", "a.cc:2")]


LANGUAGES = {
    "rust": ("a.rs", "rustc -g -O --crate-type=cdylib a.rs -o prog", "outer", "inner", """
        #[no_mangle] #[inline(always)] pub fn inner(p: *mut i32) { unsafe { *p = *p * 77 + 1 } }
        #[no_mangle] pub fn outer(p: *mut i32) -> i32 { inner(p); 3 }
    """),
    "go": ("a.go", "go build -o prog a.go", "main.outer", "main.inner", """package main
        func inner(p *int) { *p = *p*77 + 1 }
        //go:noinline
        func outer(p *int) int { inner(p); return 3 }
        func main() { v := 1; println(outer(&v)) }
    """),
    "fortran": ("a.f90", "gfortran -g -O2 -shared -fPIC a.f90 -o prog", "outer_", "inner", """
        subroutine outer(p); integer :: p; call inner(); call other(p)
        contains
        subroutine inner(); p = p * 77 + 1; end subroutine
        end subroutine
    """),
    "ada": ("outer.adb", "gcc -g -O2 -gnatp -c outer.adb && mv outer.o prog", "_ada_outer",
            "outer__inner", """
        procedure Outer (P : access Integer) is
           procedure Inner is begin P.all := P.all * 77 + 1; end Inner;
        begin Inner; end Outer;
    """),
}  # fmt: skip


@pytest.mark.parametrize("language", LANGUAGES)
def test_inlined_names_in_other_languages(language):
    source, command, outer, inner, text = LANGUAGES[language]
    write(source, text)
    sh(command)
    found = [frames for frames in stacks("prog", bytes_of("prog", outer)) if len(frames) > 1]
    assert {(frames[-2][0], frames[-1][0]) for frames in found} == {(inner, outer)}


def test_nested_functions():
    write("a.c", """int main(int argc, char **argv) {
        __attribute__((noinline)) int inner(int v) { return v * argc; }
        return inner(2) + inner(argc);
    }""")  # fmt: skip
    sh("gcc -g a.c -o prog")
    name = next(symbol for symbol in symbol_table("prog") if symbol.startswith("inner"))
    assert stack("prog", f"{name}+0") == [("inner", "a.c:2")]


@pytest.mark.parametrize("linker", ["gold", "lld"])
@pytest.mark.parametrize("compiler", ["gcc -fno-ipa-icf", "clang", "g++ -fno-ipa-icf"])
@pytest.mark.parametrize("storage", ["", "static"])
def test_after_folding_name_and_line_are_of_one_function(linker, compiler, storage):
    names = ["first", "second", "third"]
    text = "".join(f"{storage} int {name}(int v)\n{{\nreturn v * 77 + 1;\n}}\n" for name in names)
    write(
        "a.c", text + "int (*all[])(int) = {first, second, third};\nint main() { return !all[0]; }"
    )
    sh(f"{compiler} -g -O1 -ffunction-sections -fuse-ld={linker} -Wl,--icf=all a.c -o prog")
    symbols = [s for s in symbol_table("prog") if any(name in s for name in names)]
    assert len({start_of("prog", symbol) for symbol in symbols}) == 1
    for [(name, place)] in stacks("prog", bytes_of("prog", symbols[0])):
        assert names[(int(place.split(":")[1]) - 1) // 4] in name


@pytest.mark.parametrize("linker", ["gold", "lld"])
def test_folded_methods_of_one_name(linker):
    text = "".join(f"struct {c} {{ static int f(int v) {{ return v * 77; }} }};\n" for c in "PQ")
    write("a.cc", f"namespace {{\n{text}}} auto p = P::f, q = Q::f; int main() {{ return !p; }}")
    sh(f"g++ -g -O1 -fno-ipa-icf -ffunction-sections -fuse-ld={linker} -Wl,--icf=all a.cc -o prog")
    [(name, place)] = stack("prog", "_ZN12_GLOBAL__N_11P1fEi+0")
    assert name in (
        "f",
        {"a.cc:2": "_ZN12_GLOBAL__N_11P1fEi", "a.cc:3": "_ZN12_GLOBAL__N_11Q1fEi"}[place],
    )


def test_the_first_row_of_a_dwarf_5_table_is_in_file_1():
    write("util.h", "static int clamp(int v)\n{ return v > 9 ? 9 : v; }\n")
    write("a.c", '#include "util.h"\nint main(int argc, char **argv) { return clamp(argc); }\n')
    sh("gcc -gdwarf-5 a.c -o prog")
    assert stack("prog", "clamp+0") == [("clamp", "util.h:2")]


def test_paths_are_joined_and_not_normalised():
    write("sub/a.c", "int main(void) { return 0; }\n")
    sh("gcc -gdwarf-5 -fdebug-prefix-map=$PWD=./d sub/../sub/a.c -o prog")
    assert ask("-e prog main+0") == "./d/sub/../sub/a.c:1\n"
    sh("cd sub && gcc -gdwarf-5 -fdebug-prefix-map=$PWD=./d a.c -o ../prog")
    assert ask("-e prog main+0") == "./d/a.c:1\n"
