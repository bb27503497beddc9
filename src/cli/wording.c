#include "cli/wording.h"

#include <config.h>

#include <inttypes.h>
#include <string.h>

#define SEARCH_ADVICE "install it, or use --debug-file-directory or --debuginfod"
#define REWRITE_ADVICE "; write it again with --write-index"
#define OTHER_BUILD "; the file is from another build"
#define OUTSIDE "outside the file's sections, which range from 0x%" PRIx64 " to 0x%" PRIx64 "; "

/* A failure to open a file is in GNU's words. */
const char *problem_text(const struct problem *problem, struct arena *arena)
{
    const char *subject = problem->subject ? problem->subject : "";
    const char *other = problem->other ? problem->other : "";
    const char *detail = problem->detail ? problem->detail : "";
    const char *cause = problem->error_number ? strerror(problem->error_number) : "";
    uint64_t number = problem->number, limit = problem->limit;
    const char *search_advice = number ? " under --search" : "; give --search";

    switch (problem->code) {
    case PROBLEM_NO_SUCH_FILE:
        return arena_printf(arena, "'%s': No such file", subject);
    case PROBLEM_CANNOT_STAT:
        return arena_printf(arena, "Warning: could not locate '%s'.  reason: %s", subject, cause);
    case PROBLEM_IS_DIRECTORY:
        return arena_printf(arena, "Warning: '%s' is a directory", subject);
    case PROBLEM_NOT_ORDINARY_FILE:
        return arena_printf(arena, "Warning: '%s' is not an ordinary file", subject);
    case PROBLEM_EMPTY_FILE:
        return arena_printf(arena, "'%s': the file is empty", subject);
    case PROBLEM_CANNOT_READ:
        return arena_printf(arena, "%s: %s", subject, cause);
    case PROBLEM_UNPACKS_TOO_LARGE:
        return arena_printf(arena, "%s: unpacks to more than the limit of 4 GiB", subject);
    case PROBLEM_LIBBFD_CHANGED:
        return "libbfd has changed since this program was built; rebuild it";
    case PROBLEM_ARCHIVE:
        return arena_printf(arena, "%s: cannot get addresses from archive", subject);
    case PROBLEM_NOT_RECOGNISED:
        return arena_printf(arena, "%s: %s%s%s", subject, detail,
                            *other ? "; matching formats:" : "", other);
    case PROBLEM_NOT_IN_STATIC_BUILD:
        return arena_printf(
            arena,
            "%s: %s; this static build reads any machine's ELF, but has only the targets in --help",
            subject, detail);
    case PROBLEM_INDEX_DAMAGED:
        return arena_printf(arena, "%s: the index is damaged" REWRITE_ADVICE, subject);
    case PROBLEM_INDEX_TRUNCATED:
        return arena_printf(arena, "%s: the index is truncated or damaged" REWRITE_ADVICE, subject);
    case PROBLEM_INDEX_SECTION_TOO_NEW:
        return arena_printf(arena, "%s: the index needs a newer release of this program", subject);
    case PROBLEM_INDEX_TOO_NEW:
        return arena_printf(arena,
                            "%s: the index has format version %" PRIu64
                            ", and this program reads up to version %" PRIu64
                            "; use a newer release",
                            subject, number, limit);

    case PROBLEM_DAMAGED:
        return arena_printf(arena, "%s: %s at offset 0x%" PRIx64 ": %s", subject, other, number,
                            detail);
    case PROBLEM_OVERWRITTEN:
        return arena_printf(arena, "%s: the file was truncated or overwritten while in use",
                            subject);
    case PROBLEM_LIBBFD_CANNOT_RELOCATE:
        return arena_printf(arena,
                            "%s: this build's libbfd cannot relocate for ELF machine %" PRIu64
                            ", so it is not asked",
                            subject, number);
    case PROBLEM_NO_MULTIARCH_LIBBFD:
        return arena_printf(arena,
                            "cannot load the libbfd for other machines' files, from "
                            "binutils-multiarch " LIBBFD_VERSION ": %s",
                            *detail ? detail : "it has changed since this program was built");

    case PROBLEM_NO_FILE_FOR_PATH:
        return arena_printf(arena, "no file for %s%s", subject, search_advice);
    case PROBLEM_NO_FILE_FOR_BUILD_ID:
        return arena_printf(arena, "no file for build ID %s%s", subject, search_advice);
    case PROBLEM_NO_FILE_FOR_KERNEL:
        return arena_printf(arena, "no file for %s%s%s", *subject ? "kernel " : "the kernel",
                            subject, search_advice);
    case PROBLEM_NO_FILE_FOR_MODULE:
        return arena_printf(arena, "no file for module %s%s", subject, search_advice);
    case PROBLEM_NO_FILE_NAMED:
        return "no file is named; give -e";
    case PROBLEM_NOT_A_BUILD_ID:
        return arena_printf(arena, "'%s' is not a build ID", subject);
    case PROBLEM_NOT_A_BINARY:
        return arena_printf(arena, "%s is not a readable binary", subject);
    case PROBLEM_TWO_BUILDS:
        return arena_printf(arena, "ambiguous: %s and %s are different builds", subject, other);
    case PROBLEM_WRONG_BUILD_ID:
        return arena_printf(arena, "%s is another build: wrong build ID", subject);
    case PROBLEM_WRONG_RELEASE:
        return arena_printf(arena, "%s is another build: wrong kernel release", subject);
    case PROBLEM_KERNEL_MISNAMED:
        return arena_printf(arena, "%s is named for kernel %s, but the log is from %s", subject,
                            other, detail);
    case PROBLEM_CANNOT_SEARCH:
        return arena_printf(arena, "cannot search '%s': %s", subject, cause);
    case PROBLEM_TREE_TOO_LARGE:
        return arena_printf(arena,
                            "'%s' has more than %" PRIu64 " entries; the rest are not searched",
                            subject, limit);
    case PROBLEM_TREE_TOO_DEEP:
        return arena_printf(
            arena, "'%s' is more than %" PRIu64 " directories deep; the rest is not searched",
            subject, limit);
    case PROBLEM_DEBUGINFOD_STATIC:
        return "--debuginfod is not available: a static program cannot load libdebuginfod";
    case PROBLEM_DEBUGINFOD_NOT_BUILT:
        return "--debuginfod is not available: this program was built without "
               "<elfutils/debuginfod.h>";
    case PROBLEM_DEBUGINFOD_NO_SERVER:
        return "--debuginfod has no server to ask: DEBUGINFOD_URLS is not set";
    case PROBLEM_DEBUGINFOD_NO_LIBRARY:
        return arena_printf(arena, "--debuginfod needs %s (Debian: libdebuginfod1): %s", subject,
                            detail);

    case PROBLEM_NO_SUCH_PROCESS:
        return arena_printf(arena, "process %" PRIu64 ": no such process", number);
    case PROBLEM_PROCESS_FORBIDDEN:
        return arena_printf(arena,
                            "process %" PRIu64
                            ": no permission to read its maps; run as its user or as root",
                            number);
    case PROBLEM_CANNOT_READ_PROCESS:
        return arena_printf(arena, "process %" PRIu64 ": %s", number, cause);
    case PROBLEM_PROCESS_EMPTY:
        return arena_printf(
            arena, "process %" PRIu64 " has nothing mapped: it has ended, or is a kernel thread",
            number);
    case PROBLEM_MAPS_EMPTY:
        return arena_printf(arena, "%s: no mapping in it; it should be a copy of /proc/PID/maps",
                            subject);
    case PROBLEM_CORE_NOT_ORDINARY_FILE:
        return arena_printf(arena, "%s: a core must be an ordinary file", subject);
    case PROBLEM_CORE_NOT_ELF:
        return arena_printf(arena, "%s: not a core file; if it is compressed, unpack it first",
                            subject);
    case PROBLEM_CORE_IS_BINARY:
        return arena_printf(arena, "%s: not a core file; give a program with -e", subject);
    case PROBLEM_CORE_TRUNCATED:
        return arena_printf(arena,
                            "%s: the core is truncated before its list of mapped files; give "
                            "--maps or --load-address",
                            subject);
    case PROBLEM_CORE_LISTS_NO_FILES:
        return arena_printf(
            arena,
            "%s: the core has no list of mapped files (NT_FILE); give --maps or --load-address",
            subject);

    case PROBLEM_NO_SUCH_SECTION:
        return arena_printf(arena, "%s: cannot find section %s", subject, other);
    case PROBLEM_NOT_LOADABLE:
        return arena_printf(arena,
                            "%s: --load-address needs a linked file; for an object or a module, "
                            "give symbol+offset, or -j and offsets in a section",
                            subject);
    case PROBLEM_LOAD_ADDRESS_TOO_LARGE:
        return arena_printf(arena,
                            "%s: --load-address 0x%" PRIx64 " is too large for a 32-bit file",
                            subject, number);

    case PROBLEM_NOT_MAPPED:
        return "nothing is mapped at this address";
    case PROBLEM_MAPPED_TWICE:
        return "several mappings hold this address; give the maps of one process";
    case PROBLEM_IN_VDSO:
        return "in the kernel's [vdso], which has no file";
    case PROBLEM_IN_HEAP:
        return "in the [heap], not in a file";
    case PROBLEM_IN_STACK:
        return "in the [stack], not in a file";
    case PROBLEM_IN_ANONYMOUS_CODE:
        return "in anonymous code, perhaps from a JIT compiler";
    case PROBLEM_IN_ANONYMOUS_DATA:
        return "in anonymous memory, not in a file";
    case PROBLEM_MAPPED_FILE_GONE:
        return "the mapped file has been deleted or replaced; give a copy with -e or --search";
    case PROBLEM_MAPPING_MISFITS:
        return "the mapping does not fit the file: another build, or mapped as data";
    case PROBLEM_BETWEEN_SEGMENTS:
        return "between the segments of the file";

    case PROBLEM_SECTION_NOT_LOADED:
        return arena_printf(arena, "section %s is not loaded; give -j one with code", subject);
    case PROBLEM_OUTSIDE_SECTION:
        return arena_printf(arena,
                            "outside section %s, which has 0x%" PRIx64
                            " bytes; with -j, give offsets from its start",
                            subject, limit);
    case PROBLEM_OUTSIDE_OBJECT:
        return "outside every section; in an object or a module, give symbol+offset, or -j and an "
               "offset in a section";
    case PROBLEM_BETWEEN_SECTIONS:
        return arena_printf(arena,
                            "in the gap between sections %s and %s; check that the address is from "
                            "this build, and give --load-address if it is a run-time one",
                            subject, other);
    case PROBLEM_OUTSIDE_FILE:
        return arena_printf(arena, OUTSIDE "if it is a run-time address, give --load-address",
                            number, limit);
    case PROBLEM_OUTSIDE_LOADED_FILE:
        return arena_printf(
            arena, OUTSIDE "check that --load-address is the start of this file's first mapping",
            number, limit);
    case PROBLEM_FILE_ADDRESS_OUTSIDE:
        return "in none of the file's sections; after a lone +, give a link-time address, with 0x "
               "if it is hexadecimal";
    case PROBLEM_OFFSET_NOT_LOADED:
        return "no section is loaded from this offset; a debug file or an object cannot say, so "
               "use the binary that ran";
    case PROBLEM_SYMBOL_NEEDS_FILE:
        return "not an address; for a symbol, name its file with -e";
    case PROBLEM_UNKNOWN_SYMBOL:
        return arena_printf(arena, "unknown symbol '%.200s'; %s", subject,
                            number ? "the file is stripped, so use an unstripped build"
                                   : "check the name with nm, or give a hexadecimal address");
    case PROBLEM_SYMBOL_UNDEFINED:
        return "the symbol is not defined in this file; ask the library that defines it";
    case PROBLEM_OUTSIDE_SYMBOLS_SECTION:
        return "the offset leads outside the symbol's section; check that it is this build's";

    case PROBLEM_FRAME_NEEDS_FILE:
        return "the log names no file; give -e";
    case PROBLEM_FRAME_NEEDS_FILE_OR_MAPS:
        return "the log names no file; give -e, or --maps";
    case PROBLEM_FRAME_IN_VDSO:
        return "the return from a signal handler, in the vDSO";
    case PROBLEM_FRAME_UNKNOWN_SYMBOL:
        return arena_printf(arena, "no symbol %s in %s", other, subject);
    case PROBLEM_FRAME_WRONG_SIZE:
        return arena_printf(arena, "%s does not have size 0x%" PRIx64 " in %s" OTHER_BUILD, other,
                            number, subject);
    case PROBLEM_FRAME_BEYOND_SIZE:
        return "the offset is beyond the symbol's size";
    case PROBLEM_FRAME_AMBIGUOUS:
        return arena_printf(arena, "ambiguous: %" PRIu64 " symbols have this name", number);
    case PROBLEM_FRAME_AMBIGUOUS_SIZE:
        return arena_printf(arena, "ambiguous: %" PRIu64 " symbols have this name and size",
                            number);
    case PROBLEM_FRAME_SYMBOL_MOVED:
        return arena_printf(arena, "%s is at another address in %s" OTHER_BUILD, other, subject);
    case PROBLEM_FRAME_AFTER_MISFIT:
        return arena_printf(arena, "an earlier frame does not fit %s" OTHER_BUILD, subject);
    case PROBLEM_FRAME_MAPPING_MISFITS:
        return arena_printf(arena, "the mapping does not fit %s" OTHER_BUILD, subject);
    case PROBLEM_FRAME_OUTSIDE_MAIN:
        return "outside the file; for a run-time address, give --maps or --load-address";
    case PROBLEM_FRAME_OUTSIDE_LOADED:
        return "outside the file at --load-address; for other files, give --maps";
    case PROBLEM_FRAME_OUTSIDE_SECTIONS:
        return arena_printf(arena, "outside the sections of %s; it may be from another build",
                            subject);
    case PROBLEM_FRAME_NOT_IN_CODE:
        return arena_printf(arena, "not in the code of %s; it may be from another build", subject);

    case PROBLEM_CANNOT_WRITE:
        return arena_printf(arena, "cannot write %s: %s", subject, cause);
    case PROBLEM_OUTPUT_NOT_ORDINARY_FILE:
        return arena_printf(arena, "cannot write %s: it is not an ordinary file", subject);
    case PROBLEM_OUTPUT_IS_BINARY:
        return arena_printf(arena, "cannot write %s: that would replace a binary", subject);
    case PROBLEM_TOO_MANY_NAMES:
        return arena_printf(arena, "cannot write %s: its names are over the limit of 4 GiB",
                            subject);
    case PROBLEM_ALREADY_INDEX:
        return arena_printf(arena, "%s: this is an index already", subject);
    case PROBLEM_ONLY_LIBBFD_READS:
        return arena_printf(arena, "%s: only libbfd can read its debug information", subject);
    case PROBLEM_INLINED_TOO_DEEP:
        return arena_printf(arena, "%s: calls are inlined more than %" PRIu64 " deep", subject,
                            limit);
    case PROBLEM_INPUT_DAMAGED:
        return arena_printf(arena, "%s: it or its debug information is damaged", subject);

    case PROBLEM_CACHE_BYPASSED:
        return "-b, GNUTARGET and --resolver=bfd bypass the cache";
    case PROBLEM_CACHE_NO_PROGRAM_ID:
        return "this program was linked without a build ID";
    case PROBLEM_CACHE_NO_HOME:
        return "neither XDG_CACHE_HOME nor HOME names a folder";
    case PROBLEM_CACHE_NO_LASTING_PATH:
        return "the file has no lasting path";
    case PROBLEM_CACHE_FOLDER_UNUSABLE:
        return arena_printf(arena, "cannot use the folder '%s': %s", subject, cause);
    case PROBLEM_CACHE_FOLDER_FOREIGN:
        return arena_printf(arena, "the folder '%s' belongs to another user", subject);
    case PROBLEM_CACHE_FOLDER_SHARED:
        return arena_printf(arena, "others can write to the folder '%s'; give it mode 700",
                            subject);
    case PROBLEM_CACHE_NO_ENTRY:
        return arena_printf(arena, "it has no entry in '%s'", subject);
    case PROBLEM_CACHE_ENTRY_FOREIGN:
        return "another build of this program wrote its entry";
    case PROBLEM_CACHE_ENTRY_DAMAGED:
        return "its entry is damaged";
    case PROBLEM_CACHE_ENTRY_STALE:
        return arena_printf(arena, "its entry is out of date: '%s' has changed", subject);
    case PROBLEM_CACHE_BINARY_REPLACED:
        return "the file has just been replaced";
    case PROBLEM_CACHE_BINARY_GONE:
        return arena_printf(arena, "%s: the file is gone, and its entry in the cache is damaged",
                            subject);
    case PROBLEM_CACHE_NOT_WORTHWHILE:
        return "with under 1 MiB of DWARF, it is quick anyway";
    case PROBLEM_CACHE_NO_ROOM:
        return "--cache-size leaves no room";
    case PROBLEM_CACHE_DISK_FULL:
        return "the disk is full";
    case PROBLEM_CACHE_BEING_WRITTEN:
        return "another process is writing its index";
    case PROBLEM_CACHE_BUSY:
        return arena_printf(arena, "%" PRIu64 " other writers are at work", limit);
    case PROBLEM_CACHE_CANNOT_LOCK:
        return arena_printf(arena, "cannot lock the cache: %s", cause);
    case PROBLEM_CACHE_CANNOT_START:
        return arena_printf(arena, "cannot start it: %s", cause);
    case PROBLEM_CACHE_AWAITS_SERVER:
        return arena_printf(arena, "%s: a debug file is missing, and debuginfod may yet supply it",
                            subject);
    case PROBLEM_CACHE_INDEX_TOO_LARGE:
        return arena_printf(
            arena, "%s: its index takes %" PRIu64 " bytes, which is more than --cache-size",
            subject, number);
    case PROBLEM_CACHE_INPUT_CHANGED:
        return arena_printf(arena, "'%s' changed while the index was being made", subject);
    }
    return "an unknown problem"; /* from a malformed note in the cache */
}

static const char *describe_absent_file(const struct reason *reason, const char *kind,
                                        struct arena *arena)
{
    const char *name = reason->file_name ? arena_printf(arena, " '%s'", reason->file_name) : "";
    const char *id =
        reason->build_id ? arena_printf(arena, " with build ID %s", reason->build_id) : "";
    if (reason->found_other_build)
        return arena_printf(arena,
                            "the %s that was found does not match; the right one%s%s is "
                            "needed: " SEARCH_ADVICE,
                            kind, name, id);
    return arena_printf(arena, "the %s%s%s is missing; " SEARCH_ADVICE, kind, name, id);
}

const char *reason_text(const struct reason *reason, const struct section *section,
                        struct arena *arena)
{
    const char *section_name = section ? section->name : "the file";
    switch (reason->kind) {
    case REASON_NONE:
        break;
    case REASON_NO_SECTION:
        return "outside the file's sections";
    case REASON_STRIPPED:
        return "the file is stripped; use an unstripped build, made with -g";
    case REASON_NO_DEBUG_INFO:
        return arena_printf(
            arena,
            "the file%s has no debug information: it was built without -g, or "
            "that was stripped; install its debug package, or rebuild it with -g",
            reason->build_id ? arena_printf(arena, " (build ID %s)", reason->build_id) : "");
    case REASON_STRIPPED_MODULE:
        return "the module has no debug information; install its kernel's -dbg or debuginfo "
               "package, and use the copy under /usr/lib/debug/lib/modules, or build it with "
               "CONFIG_DEBUG_INFO";
    case REASON_NO_DWARF:
        return "the file has no DWARF that covers this; rebuild it with -g";
    case REASON_DEBUG_FILE_ABSENT:
        return arena_printf(arena, "the file is stripped, and %s",
                            describe_absent_file(reason, "debug file", arena));
    case REASON_DWZ_FILE_ABSENT:
        return describe_absent_file(reason, "dwz file", arena);
    case REASON_DWO_FILE_ABSENT:
        return arena_printf(arena,
                            "the split DWARF file '%s' is missing or from another build, so "
                            "inlined calls are unknown; put it, or a .dwp, beside the binary",
                            reason->file_name);
    case REASON_DAMAGED:
        return "the debug information is damaged; get an intact copy of the file";
    case REASON_NO_VARIABLE:
        return arena_printf(arena,
                            "in %s, which is not code, at a byte that belongs to no known variable",
                            section_name);
    case REASON_NO_DECLARATION:
        return "the DWARF does not describe this variable: the compiler made it, as it does a "
               "vtable, or it was built without full -g, or its .dwo file is missing";
    case REASON_LINE_ZERO:
        return "the compiler gave this code no line; try a neighbouring address";
    case REASON_NO_LINE_TABLE:
        return arena_printf(arena,
                            "no line table covers this part of %s: it was built without -g, or "
                            "made by the linker; rebuild that code with -g",
                            section_name);
    }
    return NULL;
}
