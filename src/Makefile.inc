bin_PROGRAMS = addr2line
addr2line_SOURCES = src/cli/main.c
addr2line_LDADD = libaddr2line.a

# All but main(), for the tests and benchmarks to link too.
noinst_LIBRARIES = libaddr2line.a
libaddr2line_a_SOURCES = \
	src/base/answer.h \
	src/base/arena.c src/base/arena.h \
	src/base/blob.h \
	src/base/bytes.h \
	src/base/c_string.h \
	src/base/checksum.c src/base/checksum.h \
	src/base/clock.h \
	src/base/compiler.h \
	src/base/cursor.h \
	src/base/error.c src/base/error.h \
	src/base/hash.c src/base/hash.h \
	src/base/image.c src/base/image.h \
	src/base/isal.h \
	src/base/layout.c src/base/layout.h \
	src/base/log.c src/base/log.h \
	src/base/mappings.c src/base/mappings.h \
	src/base/memory.c src/base/memory.h \
	src/base/program_id.c src/base/program_id.h \
	src/base/sort.c src/base/sort.h \
	src/base/span_map.c src/base/span_map.h \
	src/base/threads.c src/base/threads.h \
	src/base/trie.c src/base/trie.h \
	src/base/vec.h \
	src/cli/annotate.c src/cli/annotate.h \
	src/cli/cache_writer.c src/cli/cache_writer.h \
	src/cli/control_bytes.h \
	src/cli/descriptor.c src/cli/descriptor.h \
	src/cli/diag.c src/cli/diag.h \
	src/cli/explain.c src/cli/explain.h \
	src/cli/files.c src/cli/files.h \
	src/cli/index_command.c src/cli/index_command.h \
	src/cli/input.c src/cli/input.h \
	src/cli/json.c src/cli/json.h \
	src/cli/llvm_answer.c src/cli/llvm_answer.h \
	src/cli/llvm_json.c src/cli/llvm_json.h \
	src/cli/llvm_options.c src/cli/llvm_options.h \
	src/cli/llvm_query.c src/cli/llvm_query.h \
	src/cli/llvm_session.c src/cli/llvm_session.h \
	src/cli/llvm_text.c src/cli/llvm_text.h \
	src/cli/log_input.c src/cli/log_input.h \
	src/cli/log_printer.c src/cli/log_printer.h \
	src/cli/log_request.c src/cli/log_request.h \
	src/cli/options.c src/cli/options.h \
	src/cli/output.c src/cli/output.h \
	src/cli/printer.c src/cli/printer.h \
	src/cli/query.c src/cli/query.h \
	src/cli/request.c src/cli/request.h \
	src/cli/session.c src/cli/session.h \
	src/cli/source_lines.c src/cli/source_lines.h \
	src/cli/symbol_warnings.c src/cli/symbol_warnings.h \
	src/cli/usage.c src/cli/usage.h \
	src/compress/decoder.c src/compress/decoder.h \
	src/compress/inflater.c src/compress/inflater.h \
	src/compress/unpack.c src/compress/unpack.h \
	src/demangle/demangle.c src/demangle/demangle.h \
	src/dwarf/abbrev.c src/dwarf/abbrev.h \
	src/dwarf/address.h \
	src/dwarf/aranges.c src/dwarf/aranges.h \
	src/dwarf/die.h \
	src/dwarf/file.c src/dwarf/file.h \
	src/dwarf/form.c src/dwarf/form.h \
	src/dwarf/functions.c src/dwarf/functions.h \
	src/dwarf/line_machine.h \
	src/dwarf/line_ruler.c src/dwarf/line_ruler.h \
	src/dwarf/line_skimmer.c src/dwarf/line_skimmer.h \
	src/dwarf/line_survey.c src/dwarf/line_survey.h \
	src/dwarf/lines.c src/dwarf/lines.h \
	src/dwarf/names.c src/dwarf/names.h \
	src/dwarf/path_cache.c src/dwarf/path_cache.h \
	src/dwarf/paths.c src/dwarf/paths.h \
	src/dwarf/ranges.c src/dwarf/ranges.h \
	src/dwarf/scopes.c src/dwarf/scopes.h \
	src/dwarf/scratch.c src/dwarf/scratch.h \
	src/dwarf/split.c src/dwarf/split.h \
	src/dwarf/types.c src/dwarf/types.h \
	src/dwarf/unit.c src/dwarf/unit.h \
	src/dwarf/variables.c src/dwarf/variables.h \
	src/index/answer_format.c src/index/answer_format.h \
	src/index/answer_reader.c src/index/answer_reader.h \
	src/index/answer_writer.c src/index/answer_writer.h \
	src/index/cache_folder.c src/index/cache_folder.h \
	src/index/file.c src/index/file.h \
	src/index/format.c src/index/format.h \
	src/index/name_table.c src/index/name_table.h \
	src/index/packed_table.c src/index/packed_table.h \
	src/index/saved_code.c src/index/saved_code.h \
	src/index/saved_layout.c src/index/saved_layout.h \
	src/index/sorted_table.c src/index/sorted_table.h \
	src/index/table_builder.c src/index/table_builder.h \
	src/index/writer.c src/index/writer.h \
	src/locate/binaries.c src/locate/binaries.h \
	src/locate/debug_files.c src/locate/debug_files.h \
	src/locate/debuginfod.c src/locate/debuginfod.h \
	src/locate/dependencies.c src/locate/dependencies.h \
	src/locate/file_facts.c src/locate/file_facts.h \
	src/locate/file_names.c src/locate/file_names.h \
	src/locate/file_search.c src/locate/file_search.h \
	src/locate/file_tree.c src/locate/file_tree.h \
	src/locate/split_files.c src/locate/split_files.h \
	src/locate/tree_choice.c src/locate/tree_choice.h \
	src/logs/android.c \
	src/logs/esp_idf.c \
	src/logs/format.c src/logs/format.h \
	src/logs/frame.h \
	src/logs/glibc.c \
	src/logs/glog.c \
	src/logs/kernel.c \
	src/logs/kernel_release.c \
	src/logs/rust.c \
	src/logs/sanitizer.c \
	src/logs/scanner.c src/logs/scanner.h \
	src/logs/seastar.c \
	src/logs/text.c src/logs/text.h \
	src/logs/user_fault.c \
	src/logs/zephyr.c \
	src/machine/aarch64.c \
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
	src/machine/other_16_bit.c \
	src/machine/powerpc.c \
	src/machine/riscv.c \
	src/machine/s390.c \
	src/machine/sparc.c \
	src/machine/x86.c \
	src/machine/xtensa.c \
	src/object/code.c src/object/code.h \
	src/object/contents.c src/object/contents.h \
	src/object/core.c src/object/core.h \
	src/object/data_symbols.c src/object/data_symbols.h \
	src/object/elf.c src/object/elf.h \
	src/object/elf_headers.c src/object/elf_headers.h \
	src/object/libbfd.c src/object/libbfd.h \
	src/object/maps.c src/object/maps.h \
	src/object/memory_file.c src/object/memory_file.h \
	src/object/object.c src/object/object.h \
	src/object/pe.c src/object/pe.h \
	src/object/process.c src/object/process.h \
	src/object/relocation.c src/object/relocation.h \
	src/object/saved_object.c src/object/saved_object.h \
	src/object/saved_symbols.c src/object/saved_symbols.h \
	src/object/saved_symbols_format.h \
	src/object/saved_symbols_writer.c src/object/saved_symbols_writer.h \
	src/object/segments.c src/object/segments.h \
	src/object/symbol_addresses.c src/object/symbol_addresses.h \
	src/object/symbol_names.c src/object/symbol_names.h \
	src/object/symbol_sizes.c src/object/symbol_sizes.h \
	src/object/symbol_table.c src/object/symbol_table.h \
	src/object/symbol_versions.c src/object/symbol_versions.h \
	src/object/symbols.c src/object/symbols.h \
	src/resolve/bfd_resolver.c src/resolve/bfd_resolver.h \
	src/resolve/debug_info.c src/resolve/debug_info.h \
	src/resolve/discarded_code.c src/resolve/discarded_code.h \
	src/resolve/dwarf_source.c src/resolve/dwarf_source.h \
	src/resolve/index_source.c src/resolve/index_source.h \
	src/resolve/live_lines.c src/resolve/live_lines.h \
	src/resolve/naming.c src/resolve/naming.h \
	src/resolve/overlays.c src/resolve/overlays.h \
	src/resolve/preload.c src/resolve/preload.h \
	src/resolve/reach.h \
	src/resolve/reasons.c src/resolve/reasons.h \
	src/resolve/resolver.c src/resolve/resolver.h \
	src/resolve/row_set.c src/resolve/row_set.h \
	src/resolve/source.h \
	src/resolve/split_units.c src/resolve/split_units.h \
	src/resolve/symbol_source.c src/resolve/symbol_source.h \
	src/resolve/unit_batch.c src/resolve/unit_batch.h \
	src/resolve/unit_index.c src/resolve/unit_index.h \
	src/resolve/unit_sweep.c src/resolve/unit_sweep.h \
	src/resolve/unit_tables.c src/resolve/unit_tables.h \
	src/resolve/variable_index.c src/resolve/variable_index.h \
	src/resolve/variable_source.c src/resolve/variable_source.h \
	src/resolve/walk.c src/resolve/walk.h \
	src/symbolize/address_space.c src/symbolize/address_space.h \
	src/symbolize/batch.c src/symbolize/batch.h \
	src/symbolize/cache_entry.c \
	src/symbolize/cache_entry_internal.h \
	src/symbolize/cache_fill.c src/symbolize/cache_fill.h \
	src/symbolize/cache_link.c \
	src/symbolize/cache_link_internal.h \
	src/symbolize/load_bias.c src/symbolize/load_bias.h \
	src/symbolize/location.c src/symbolize/location.h \
	src/symbolize/module.c src/symbolize/module.h \
	src/symbolize/module_cache.c src/symbolize/module_cache.h \
	src/symbolize/module_internal.h \
	src/symbolize/return_address.c src/symbolize/return_address.h \
	src/symbolize/saved_index.c src/symbolize/saved_index.h \
	src/symbolize/symbol_chooser.c \
	src/symbolize/symbol_chooser_internal.h
