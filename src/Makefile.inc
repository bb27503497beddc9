bin_PROGRAMS = addr2line
addr2line_SOURCES = src/cli/main.c
addr2line_LDADD = libaddr2line.a

# All but main(), for the tests and benchmarks to link too.
noinst_LIBRARIES = libaddr2line.a
libaddr2line_a_SOURCES = \
	src/base/answer.h \
	src/base/arena.c src/base/arena.h \
	src/base/blob.h \
	src/base/build_ids.c src/base/build_ids.h \
	src/base/byte_vector.h \
	src/base/bytes.h \
	src/base/c_string.h \
	src/base/checksum.c src/base/checksum.h \
	src/base/clock.h \
	src/base/code_dump.h \
	src/base/compiler.h \
	src/base/control_groups.c src/base/control_groups.h \
	src/base/cursor.h \
	src/base/function_names.c src/base/function_names.h \
	src/base/hash.c src/base/hash.h \
	src/base/image.c src/base/image.h \
	src/base/isal.c src/base/isal.h \
	src/base/layout.c src/base/layout.h \
	src/base/log.c src/base/log.h \
	src/base/mappings.c src/base/mappings.h \
	src/base/memory.c src/base/memory.h \
	src/base/memory_limits.c src/base/memory_limits.h \
	src/base/problem.c src/base/problem.h \
	src/base/query.h \
	src/base/report.h \
	src/base/saved_text.c src/base/saved_text.h \
	src/base/settings.h \
	src/base/sort.c src/base/sort.h \
	src/base/span_map.c src/base/span_map.h \
	src/base/stack_set.c src/base/stack_set.h \
	src/base/threads.c src/base/threads.h \
	src/base/trie.c src/base/trie.h \
	src/base/valid_length.h \
	src/base/vec.h \
	src/cache/entry.c src/cache/entry.h \
	src/cache/folder.c src/cache/folder.h \
	src/cache/writer.c src/cache/writer.h \
	src/changes/open_file.c src/changes/open_file.h \
	src/changes/pacer.c src/changes/pacer.h \
	src/changes/probes.c src/changes/probes.h \
	src/changes/stamps.c src/changes/stamps.h \
	src/cli/annotate/annotate.c \
	src/cli/annotate/printer.c src/cli/annotate/printer.h \
	src/cli/characters.c src/cli/characters.h \
	src/cli/diag.c src/cli/diag.h \
	src/cli/fold/fold.c \
	src/cli/fold/labels.c src/cli/fold/labels.h \
	src/cli/front_ends.h \
	src/cli/gnu/explain.c src/cli/gnu/explain.h \
	src/cli/gnu/gnu.c \
	src/cli/gnu/pasted.c src/cli/gnu/pasted.h \
	src/cli/gnu/syntax.c src/cli/gnu/syntax.h \
	src/cli/input.c src/cli/input.h \
	src/cli/json.c src/cli/json.h \
	src/cli/keep_alive.c src/cli/keep_alive.h \
	src/cli/line_buffer.c src/cli/line_buffer.h \
	src/cli/llvm/llvm.c \
	src/cli/llvm/markup.c src/cli/llvm/markup.h \
	src/cli/llvm/options.c src/cli/llvm/options.h \
	src/cli/llvm/printer.c src/cli/llvm/printer.h \
	src/cli/llvm/syntax.c src/cli/llvm/syntax.h \
	src/cli/logs/interrupt.c src/cli/logs/interrupt.h \
	src/cli/logs/logs.c src/cli/logs/logs.h \
	src/cli/logs/reader.c src/cli/logs/reader.h \
	src/cli/option_table.c src/cli/option_table.h \
	src/cli/options.c src/cli/options.h \
	src/cli/output.c src/cli/output.h \
	src/cli/printer.c src/cli/printer.h \
	src/cli/reverse.c \
	src/cli/wording.c src/cli/wording.h \
	src/compress/decoder.c src/compress/decoder.h \
	src/compress/deflate.c src/compress/deflate.h \
	src/compress/inflater.c src/compress/inflater.h \
	src/compress/stream.c src/compress/stream.h \
	src/compress/unpack.c src/compress/unpack.h \
	src/compress/zlib_pieces.c src/compress/zlib_pieces.h \
	src/debug_files/apple.c src/debug_files/apple.h \
	src/debug_files/debug_files.c src/debug_files/debug_files.h \
	src/debug_files/windows.c src/debug_files/windows.h \
	src/demangle/cache.c src/demangle/cache.h \
	src/demangle/demangle.c src/demangle/demangle.h \
	src/demangle/llvm.c src/demangle/llvm.h \
	src/dwarf/abbrev.c src/dwarf/abbrev.h \
	src/dwarf/address.h \
	src/dwarf/address_search.c src/dwarf/address_search.h \
	src/dwarf/aranges.c src/dwarf/aranges.h \
	src/dwarf/checksums.c src/dwarf/checksums.h \
	src/dwarf/die.h \
	src/dwarf/file.c src/dwarf/file.h \
	src/dwarf/form.c src/dwarf/form.h \
	src/dwarf/functions.c src/dwarf/functions.h \
	src/dwarf/line_machine.h \
	src/dwarf/line_sharing.c src/dwarf/line_sharing.h \
	src/dwarf/line_skip.c src/dwarf/line_skip.h \
	src/dwarf/lines.c src/dwarf/lines.h \
	src/dwarf/names.c src/dwarf/names.h \
	src/dwarf/paths.c src/dwarf/paths.h \
	src/dwarf/ranges.c src/dwarf/ranges.h \
	src/dwarf/scopes.c src/dwarf/scopes.h \
	src/dwarf/scratch.c src/dwarf/scratch.h \
	src/dwarf/sequence_bounds.c src/dwarf/sequence_bounds.h \
	src/dwarf/split.c src/dwarf/split.h \
	src/dwarf/types.c src/dwarf/types.h \
	src/dwarf/unit.c src/dwarf/unit.h \
	src/dwarf/variables.c src/dwarf/variables.h \
	src/format/bfd/contents.c \
	src/format/bfd/disassembly.c \
	src/format/bfd/file.c src/format/bfd/file.h \
	src/format/bfd/libbfd.c src/format/bfd/libbfd.h \
	src/format/calls.c \
	src/format/disassembly.h \
	src/format/elf/elf.c \
	src/format/elf/file.h \
	src/format/elf/headers.c src/format/elf/headers.h \
	src/format/elf/pointers.c src/format/elf/pointers.h \
	src/format/elf/relocation.c src/format/elf/relocation.h \
	src/format/elf/relocation_table.h \
	src/format/elf/symbols.c src/format/elf/symbols.h \
	src/format/find_go_table.c \
	src/format/foreign.c \
	src/format/format.h \
	src/format/index/answer_reader.c \
	src/format/index/answer_writer.c \
	src/format/index/answers.h \
	src/format/index/checksums.c src/format/index/checksums.h \
	src/format/index/file.c src/format/index/file.h \
	src/format/index/index.c src/format/index/index.h \
	src/format/index/symbols.c src/format/index/symbols.h \
	src/format/index/tables.c src/format/index/tables.h \
	src/format/macho/headers.c src/format/macho/headers.h \
	src/format/macho/macho.c \
	src/format/macho/slices.c src/format/macho/slices.h \
	src/format/macho/symbols.c src/format/macho/symbols.h \
	src/format/object.c src/format/object.h \
	src/format/pe/headers.c src/format/pe/headers.h \
	src/format/pe/open_pdb.c \
	src/format/pe/pe.c \
	src/format/sections.c \
	src/format/stored.c src/format/stored.h \
	src/format/symbol.h \
	src/format/wasm/wasm.c \
	src/go/table.c src/go/table.h \
	src/indexer/relay.c src/indexer/relay.h \
	src/indexer/save.c src/indexer/save.h \
	src/logs/android.c \
	src/logs/announcement.c \
	src/logs/apple.c \
	src/logs/code.c \
	src/logs/cues.c src/logs/cues.h \
	src/logs/esp_idf.c \
	src/logs/fields.c \
	src/logs/glibc.c \
	src/logs/history.c src/logs/history.h \
	src/logs/json.c \
	src/logs/kernel.c \
	src/logs/kernel_tools.c \
	src/logs/map.c \
	src/logs/markup.c src/logs/markup.h \
	src/logs/names.c src/logs/names.h \
	src/logs/perf.c src/logs/perf.h \
	src/logs/producers.c src/logs/producers.h \
	src/logs/profile.c src/logs/profile.h \
	src/logs/record.c src/logs/record.h \
	src/logs/registers.c \
	src/logs/reports.c src/logs/reports.h \
	src/logs/rule.h \
	src/logs/sanitizer.c \
	src/logs/scanner.c src/logs/scanner.h \
	src/logs/text.c src/logs/text.h \
	src/logs/tidy.c src/logs/tidy.h \
	src/logs/trace.c \
	src/logs/user_fault.c \
	src/logs/valgrind.c \
	src/logs/wasm.c \
	src/logs/wrap.c src/logs/wrap.h \
	src/machine/aarch64.c \
	src/machine/amdgpu.c \
	src/machine/arc.c \
	src/machine/arm.c \
	src/machine/avr.c \
	src/machine/bpf.c \
	src/machine/csky.c \
	src/machine/hexagon.c \
	src/machine/loongarch.c \
	src/machine/machine.c src/machine/machine.h \
	src/machine/mips.c \
	src/machine/msp430.c \
	src/machine/others.c \
	src/machine/powerpc.c \
	src/machine/riscv.c \
	src/machine/s390.c \
	src/machine/sparc.c \
	src/machine/x86.c \
	src/machine/xtensa.c \
	src/modules/address_space.c src/modules/address_space.h \
	src/modules/binaries.c src/modules/binaries.h \
	src/modules/code.c src/modules/code.h \
	src/modules/module.c src/modules/module.h \
	src/modules/module_pool.c src/modules/module_pool.h \
	src/modules/module_set.c src/modules/module_set.h \
	src/modules/perf_copies.c src/modules/perf_copies.h \
	src/modules/query_address.c src/modules/query_address.h \
	src/pdb/file.c src/pdb/file.h \
	src/pdb/frames.c \
	src/pdb/inlines.c \
	src/pdb/module.c src/pdb/module.h \
	src/pdb/msf.c src/pdb/msf.h \
	src/pdb/pdb.h \
	src/pdb/symbols.c \
	src/pdb/types.c src/pdb/types.h \
	src/process/core.c src/process/core.h \
	src/process/kallsyms.c src/process/kallsyms.h \
	src/process/live.c src/process/live.h \
	src/process/load_bias.c src/process/load_bias.h \
	src/process/memory.c src/process/memory.h \
	src/process/process.c src/process/process.h \
	src/search/debuginfod.c src/search/debuginfod.h \
	src/search/file_identity.c src/search/file_identity.h \
	src/search/file_names.c src/search/file_names.h \
	src/search/file_search.c src/search/file_search.h \
	src/search/file_tree.c src/search/file_tree.h \
	src/search/guard.c src/search/guard.h \
	src/source/ahead.c src/source/ahead.h \
	src/source/debug_info.c src/source/debug_info.h \
	src/source/debug_map.c \
	src/source/dwarf/discarded_code.c src/source/dwarf/discarded_code.h \
	src/source/dwarf/files.c src/source/dwarf/files.h \
	src/source/dwarf/live_lines.c src/source/dwarf/live_lines.h \
	src/source/dwarf/naming.c src/source/dwarf/naming.h \
	src/source/dwarf/narrowing.c src/source/dwarf/narrowing.h \
	src/source/dwarf/overlays.c src/source/dwarf/overlays.h \
	src/source/dwarf/read_ahead.c src/source/dwarf/read_ahead.h \
	src/source/dwarf/source.c src/source/dwarf/source.h \
	src/source/dwarf/unit_batch.c src/source/dwarf/unit_batch.h \
	src/source/dwarf/unit_index.c src/source/dwarf/unit_index.h \
	src/source/dwarf/unit_tables.c src/source/dwarf/unit_tables.h \
	src/source/dwarf/variables.c src/source/dwarf/variables.h \
	src/source/go_answers.c \
	src/source/index_answers.c \
	src/source/libbfd.c src/source/libbfd.h \
	src/source/pdb_answers.c \
	src/source/resolver.c src/source/resolver.h \
	src/source/row_set.h \
	src/source/source.h \
	src/source/symbols.c \
	src/symbolizer/client.h \
	src/symbolizer/drafts.c src/symbolizer/drafts.h \
	src/symbolizer/frames.c src/symbolizer/frames.h \
	src/symbolizer/kernel_addresses.c src/symbolizer/kernel_addresses.h \
	src/symbolizer/passes.c src/symbolizer/passes.h \
	src/symbolizer/request.c src/symbolizer/request.h \
	src/symbolizer/result.c src/symbolizer/result.h \
	src/symbolizer/reverse.c src/symbolizer/reverse.h \
	src/symbolizer/source_files.c src/symbolizer/source_files.h \
	src/symbolizer/symbolizer.c src/symbolizer/symbolizer.h \
	src/symbols/by_address.c src/symbols/by_address.h \
	src/symbols/by_name.c src/symbols/by_name.h \
	src/symbols/by_size.c src/symbols/by_size.h \
	src/symbols/kernel_release.c src/symbols/kernel_release.h \
	src/symbols/symbols.c src/symbols/symbols.h \
	src/symbols/trampolines.c src/symbols/trampolines.h \
	src/traces/check.c \
	src/traces/files.c src/traces/files.h \
	src/traces/job.h \
	src/traces/judge.c src/traces/judge.h \
	src/traces/loads.c \
	src/traces/place.c src/traces/place.h \
	src/traces/reading.h \
	src/traces/rules.h \
	src/traces/show.c \
	src/traces/sites.c src/traces/sites.h \
	src/traces/stacks.c \
	src/traces/step_back.c
