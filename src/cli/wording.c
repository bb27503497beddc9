#include "cli/wording.h"

#include <config.h>

#include "base/compiler.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <string.h>

#define SEARCH_ADVICE "install it, or use --debug-file-directory or --debuginfod"
#define REWRITE_ADVICE "; write it again with --write-index"
#define OTHER_BUILD "; the file is from another build"
#define OUTSIDE "outside the file's sections, which range from 0x%" PRIx64 " to 0x%" PRIx64 "; "

#define SAY(code, ...)                                                                             \
    case PROBLEM_##code:                                                                           \
        return arena_printf(arena, __VA_ARGS__)

/* The release string identifies the distribution. The first matching pattern wins. */
const char *kernel_debug_package(const char *release, struct arena *arena)
{
    static const struct {
        const char *pattern, *before, *after;
    } packages[] = {
        {"*.el[0-9]*", "kernel-debuginfo-", ""},   {"*.fc[0-9]*", "kernel-debuginfo-", ""},
        {"*.amzn[0-9]*", "kernel-debuginfo-", ""}, {"*-default", "kernel-default-debuginfo", NULL},
        {"*+deb[0-9]*", "linux-image-", "-dbg"},   {"*-a[mr][dm]64", "linux-image-", "-dbg"},
        {"*-686*", "linux-image-", "-dbg"},        {"*-armmp*", "linux-image-", "-dbg"},
        {"*-generic*", "linux-image-", "-dbgsym"}, {"*-lowlatency", "linux-image-", "-dbgsym"},
        {"*-aws", "linux-image-", "-dbgsym"},      {"*-azure", "linux-image-", "-dbgsym"},
        {"*-gcp", "linux-image-", "-dbgsym"},      {"*-oracle", "linux-image-", "-dbgsym"},
    };
    for (size_t i = 0; release && i < COUNT_OF(packages); i++)
        if (fnmatch(packages[i].pattern, release, 0) == 0)
            return packages[i].after ? arena_printf(arena, "%s%s%s", packages[i].before, release,
                                                    packages[i].after)
                                     : packages[i].before;
    return "the kernel's debug package";
}

/* Failures to open a file use GNU addr2line's wording. */
const char *problem_text(const struct problem *problem, struct arena *arena)
{
    const char *subject = problem->subject ? problem->subject : "";
    const char *other = problem->other ? problem->other : "";
    const char *detail = problem->detail ? problem->detail : "";
    const char *cause = problem->error_number ? strerror(problem->error_number) : "";
    uint64_t number = problem->number, limit = problem->limit;
    const char *search_advice = number ? " under --search" : "; give --search";
    const char *before_install = number ? " under --search;" : "; give --search, or";

    switch (problem->code) {
        SAY(NO_SUCH_FILE, "'%s': No such file", subject);
        SAY(CANNOT_STAT, "Warning: could not locate '%s'.  reason: %s", subject, cause);
        SAY(IS_DIRECTORY, "Warning: '%s' is a directory", subject);
        SAY(NOT_ORDINARY_FILE, "Warning: '%s' is not an ordinary file", subject);
        SAY(EMPTY_FILE, "'%s': the file is empty", subject);
        SAY(CANNOT_READ, "%s: %s", subject, cause);
        SAY(UNPACKS_TOO_LARGE, "%s: unpacks to more than the limit of %" PRIu64 " %s", subject,
            problem->limit >> (problem->limit % (1 << 30) ? 20 : 30),
            problem->limit % (1 << 30) ? "MiB" : "GiB");
        SAY(LIBBFD_CHANGED, "libbfd has changed since this program was built; rebuild it");
        SAY(ARCHIVE, "%s: cannot get addresses from archive", subject);
        SAY(NOT_RECOGNISED, "%s: %s%s%s", subject, detail, *other ? "; matching formats:" : "",
            other);
        SAY(NOT_IN_STATIC_BUILD,
            "%s: %s; this static build reads any machine's ELF, but has only the targets in --help",
            subject, detail);
        SAY(FOREIGN_FORMAT, "%s: file format not recognized: it is %s", subject, detail);
        SAY(BAD_HEADERS, "%s: the %s file is truncated or damaged", subject, detail);
        SAY(NO_SUCH_SLICE, "%s: it has code for %s%s%s; choose one as FILE:ARCH", subject, detail,
            *other ? ", and none for " : "", other);
        SAY(NO_SUCH_MEMBER, "%s: it has no member %s", subject, other);
        SAY(INDEX_DAMAGED, "%s: the index is damaged" REWRITE_ADVICE, subject);
        SAY(INDEX_TRUNCATED, "%s: the index is truncated or damaged" REWRITE_ADVICE, subject);
        SAY(INDEX_SECTION_TOO_NEW, "%s: the index needs a newer release of this program", subject);
        SAY(INDEX_TOO_NEW,
            "%s: the index has format version %" PRIu64
            ", and this program reads up to version %" PRIu64 "; use a newer release",
            subject, number, limit);

        SAY(DAMAGED, "%s: %s at offset 0x%" PRIx64 ": %s", subject, other, number, detail);
        SAY(OVERWRITTEN, "%s: the file was truncated or overwritten while in use", subject);
        SAY(DEBUG_FILE_OF_OTHER_BUILD, "%s does not match %s: it is from another build, and %s%s",
            subject, other, *detail ? "lacks " : "is not used", detail);
        SAY(OBJECT_NEWER, "%s is newer than %s, so its lines may have moved; link it again",
            subject, other);
        SAY(LIBBFD_CANNOT_RELOCATE,
            "%s: this build's libbfd cannot relocate for ELF machine %" PRIu64
            ", so it is not asked",
            subject, number);
        SAY(NO_MULTIARCH_LIBBFD,
            "cannot load the libbfd for other machines' files, from "
            "binutils-multiarch " LIBBFD_VERSION ": %s",
            *detail ? detail : "it has changed since this program was built");

        SAY(NO_FILE_FOR_PATH, "no file for %s%s", subject, search_advice);
        SAY(NO_FILE_FOR_BUILD_ID, "no file for build ID %s%s", subject, search_advice);
        SAY(NO_FILE_FOR_KERNEL, "no file for %s%s%s install %s",
            *subject ? "kernel " : "the kernel", subject, before_install,
            kernel_debug_package(subject, arena));
        SAY(NO_FILE_FOR_MODULE, "no file for module %s%s install %s", subject, before_install,
            kernel_debug_package(detail, arena));
        SAY(NO_FILE_NAMED, "no file is named; give -e");
        SAY(NOT_A_BUILD_ID, "'%s' is not a build ID", subject);
        SAY(NOT_A_BINARY, "%s is not a readable binary", subject);
        SAY(OFF_LIMITS, "%s is not opened: it is the input itself, or under /proc, /dev or /sys",
            subject);
        SAY(NO_ROOM_FOR_MODULE, "too many files are open at once");
        SAY(TWO_BUILDS, "ambiguous: %s and %s are different builds", subject, other);
        SAY(TOO_MANY_BUILDS,
            "ambiguous: over %" PRIu64
            " builds have this name, such as %s and %s; give --search a folder with fewer",
            limit, subject, other);
        SAY(WRONG_BUILD_ID, "%s is another build: wrong build ID", subject);
        SAY(WRONG_RELEASE, "%s is another build: wrong kernel release", subject);
        SAY(KERNEL_MISNAMED, "%s is named for kernel %s, but the log is from %s", subject, other,
            detail);
        SAY(CANNOT_SEARCH, "cannot search '%s': %s", subject, cause);
        SAY(TREE_TOO_LARGE, "'%s' has more than %" PRIu64 " entries; the rest are not searched",
            subject, limit);
        SAY(TREE_TOO_DEEP,
            "'%s' is more than %" PRIu64 " directories deep; the rest is not searched", subject,
            limit);
        SAY(DEBUGINFOD_STATIC,
            "--debuginfod is not available: a static program cannot load libdebuginfod");
        SAY(DEBUGINFOD_NOT_BUILT, "--debuginfod is not available: this program was built without "
                                  "<elfutils/debuginfod.h>");
        SAY(DEBUGINFOD_NO_SERVER, "--debuginfod has no server to ask: DEBUGINFOD_URLS is not set");
        SAY(DEBUGINFOD_NO_LIBRARY, "--debuginfod needs %s (Debian: libdebuginfod1): %s", subject,
            detail);

        SAY(NO_SUCH_PROCESS, "process %" PRIu64 ": no such process", number);
        SAY(PROCESS_FORBIDDEN,
            "process %" PRIu64 ": no permission to read its maps; run as its user or as root",
            number);
        SAY(CANNOT_READ_PROCESS, "process %" PRIu64 ": %s", number, cause);
        SAY(PROCESS_EMPTY,
            "process %" PRIu64 " has nothing mapped: it has ended, or is a kernel thread", number);
        SAY(MAPS_EMPTY, "%s: no mapping in it; it should be a copy of /proc/PID/maps", subject);
        SAY(TOO_MANY_MAPPINGS, "%s: it lists more mappings than the limit of %" PRIu64, subject,
            limit);
        SAY(CORE_NOT_ORDINARY_FILE, "%s: a core must be an ordinary file", subject);
        SAY(CORE_NOT_ELF, "%s: not a core file, plain or compressed with zstd, xz or gzip",
            subject);
        SAY(CORE_IS_BINARY, "%s: not a core file; give a program with -e", subject);
        SAY(CORE_TRUNCATED,
            "%s: the core is truncated before its list of mapped files; give --maps or "
            "--load-address",
            subject);
        SAY(CORE_LACKS_END,
            "%s: the core is truncated, at %" PRIu64 " of %" PRIu64
            " bytes, and may have lost the build IDs of its files",
            subject, number, limit);
        SAY(CORE_LISTS_NO_FILES,
            "%s: the core has no list of mapped files (NT_FILE); give --maps or --load-address",
            subject);

        SAY(NO_SUCH_SECTION, "%s: cannot find section %s", subject, other);
        SAY(NOT_LOADABLE,
            "%s: --load-address needs a linked file; for an object or a module, give "
            "symbol+offset, or -j and offsets in a section",
            subject);
        SAY(LOAD_ADDRESS_TOO_LARGE,
            "%s: --load-address 0x%" PRIx64 " is too large for a 32-bit file", subject, number);

        SAY(NOT_MAPPED, "nothing is mapped at this address");
        SAY(MAPPED_TWICE, "several mappings hold this address; give the maps of one process");
        SAY(IN_VDSO, "in the kernel's [vdso], which has no file");
        SAY(IN_HEAP, "in the [heap], not in a file");
        SAY(IN_STACK, "in the [stack], not in a file");
        SAY(IN_ANONYMOUS_CODE, "in anonymous code, perhaps from a JIT compiler");
        SAY(IN_ANONYMOUS_DATA, "in anonymous memory, not in a file");
        SAY(MAPPED_FILE_GONE,
            "the mapped file has been deleted or replaced; give a copy with -e or --search");
        SAY(MAPPED_FILE_NEWER, "the mapped file is newer than the core, which has no build ID for "
                               "it, so it may have been replaced; give a copy with -e or --search");
        SAY(MAPPING_MISFITS, "the mapping does not fit the file: another build, or mapped as data");
        SAY(BETWEEN_SEGMENTS, "between the segments of the file");

        SAY(SECTION_NOT_LOADED, "section %s is not loaded; give -j one with code", subject);
        SAY(OUTSIDE_SECTION,
            "outside section %s, which has 0x%" PRIx64
            " bytes; with -j, give offsets from its start",
            subject, limit);
        SAY(OUTSIDE_OBJECT, "outside every section; in an object or a module, give symbol+offset, "
                            "or -j and an offset in a section");
        SAY(BETWEEN_SECTIONS,
            "in the gap between sections %s and %s; check that the address is from this build, and "
            "give --load-address if it is a run-time one",
            subject, other);
        SAY(OUTSIDE_FILE, OUTSIDE "if it is a run-time address, give --load-address", number,
            limit);
        SAY(OUTSIDE_LOADED_FILE,
            OUTSIDE "check that --load-address is the start of this file's first mapping", number,
            limit);
        SAY(FILE_ADDRESS_OUTSIDE, "in none of the file's sections; after a lone +, give a "
                                  "link-time address, with 0x if it is hexadecimal");
        SAY(OFFSET_NOT_LOADED, "no section is loaded from this offset; a debug file or an object "
                               "cannot say, so use the binary that ran");
        SAY(SYMBOL_NEEDS_FILE, "not an address; for a symbol, name its file with -e");
        SAY(UNKNOWN_SYMBOL, "unknown symbol '%.200s'; %s", subject,
            number ? "the file is stripped, so use an unstripped build"
                   : "check the name with nm, or give a hexadecimal address");
        SAY(SYMBOL_UNDEFINED,
            "the symbol is not defined in this file; ask the library that defines it");
        SAY(OUTSIDE_SYMBOLS_SECTION,
            "the offset leads outside the symbol's section; check that it is this build's");

    case PROBLEM_NO_CODE_AT_LINE:
        return number ? arena_printf(arena,
                                     "the line has no code; the next that has some is %s:%" PRIu64,
                                     subject, number)
                      : arena_printf(arena, "the line has no code, and nor has any later one of %s",
                                     subject);
        SAY(NO_CODE_FROM_FILE, "no code is from a file whose path ends in %.200s", subject);
        SAY(NO_CODE_OF_FUNCTION,
            "no code is of a function named '%.200s'; give a function, or FILE:LINE", subject);

        SAY(KALLSYMS_EMPTY,
            "%s: no function in it; it should be a copy of /proc/kallsyms, or a System.map",
            subject);
        SAY(KALLSYMS_ZEROED,
            "%s: all its addresses are zero; read it as root, and with sysctl kernel.kptr_restrict "
            "below 2",
            subject);
        SAY(KALLSYMS_TOO_LARGE, "%s: it is larger than the limit of %" PRIu64 " MiB", subject,
            limit >> 20);
        SAY(NOT_IN_KALLSYMS,
            "%s has no symbol at this address; check that it is from the same boot", subject);

        SAY(FRAME_NEEDS_FILE, "the log names no file; give -e, or --maps");
        SAY(FRAME_NEEDS_LOAD_ADDRESS, "the log does not say where %s was loaded; give --maps",
            subject);
        SAY(FRAME_NEEDS_KALLSYMS, "the log does not say where %s was loaded; give --kallsyms",
            subject);
        SAY(FRAME_NEEDS_CODE,
            "%s has no code to show where it was loaded; put the binary beside it, even stripped, "
            "or give --maps or --load-address",
            subject);
        SAY(FRAME_NOT_LISTED, "the report does not list the image of this frame");
        SAY(FRAME_IN_VDSO, "the return from a signal handler, in the vDSO");
        SAY(FRAME_UNKNOWN_SYMBOL, "no symbol %s in %s", other, subject);
        SAY(FRAME_WRONG_SIZE, "%s does not have size 0x%" PRIx64 " in %s" OTHER_BUILD, other,
            number, subject);
        SAY(FRAME_BEYOND_SIZE, "the offset is beyond the symbol's size");
        SAY(FRAME_SYMBOL_MOVED, "%s is at another address in %s" OTHER_BUILD, other, subject);
        SAY(FRAME_BESIDE_MISFIT, "another frame does not fit %s" OTHER_BUILD, subject);
        SAY(FRAME_FOLLOWS_NO_CALL,
            "a return address of this report follows no call in %s" OTHER_BUILD, subject);
        SAY(FRAME_SPLITS_INSTRUCTION,
            "a program counter is inside an instruction of %s" OTHER_BUILD, subject);
        SAY(FRAME_MAPPING_MISFITS, "the mapping does not fit %s" OTHER_BUILD, subject);
        SAY(FRAME_OUTSIDE_MAIN,
            "outside the file; for a run-time address, give --maps or --load-address");
        SAY(FRAME_OUTSIDE_LOADED,
            "outside the file at --load-address; for other files, give --maps");
        SAY(FRAME_OUTSIDE_SECTIONS, "outside the sections of %s; it may be from another build",
            subject);
        SAY(FRAME_NOT_IN_CODE, "not in the code of %s; it may be from another build", subject);
        SAY(FRAME_OTHER_RELEASE, "%s is for kernel %s, not %s" OTHER_BUILD, subject, other, detail);
        SAY(FRAME_OTHER_LINK_TIME, "%s has another time stamp" OTHER_BUILD, subject);
        SAY(FRAME_OTHER_MACHINE, "%s is not for %s" OTHER_BUILD, subject, other);
        SAY(FRAME_UNCONFIRMED,
            "nothing shows that this machine's %s is the one that ran; if it is, give it with -e",
            subject);

        SAY(FRAME_AMBIGUOUS, "ambiguous: several symbols fit the frame");
        SAY(FRAME_MAY_BE_CRASH_SITE, "the frame may be a return address or the crash site");
        SAY(TWO_BUILDS_FIT, "%s and %s are different builds, and both fit the trace", subject,
            other);
        SAY(NEWER_THAN_LOG, "%s is newer than the log, so it may be another build", subject);
        SAY(LINES_DISPROVED,
            "the log goes on to show that %s is another build; the lines already given from it may "
            "be wrong",
            subject);

        SAY(END_OF_REPORT, "the report has ended");
        SAY(CODE_DUMP, "the line has code, and no address");
        SAY(LINE_TOO_LONG, "the line is longer than %" PRIu64 " bytes, and is not read", limit);
        SAY(TOO_MANY_FRAMES, "the line has more than %" PRIu64 " frames; the rest are not read",
            limit);
        SAY(TOO_MANY_NAMESAKES, "ambiguous: over %" PRIu64 " symbols fit the frame", limit);
        SAY(LIST_TOO_LONG,
            "the log lists more than %" PRIu64
            " mappings, files or build IDs; the rest are not used",
            limit);
        SAY(SEARCH_TOO_LONG,
            "the search for where %s was loaded has reached its limit; give --maps or "
            "--load-address",
            subject);
        SAY(CALLERS_CUT,
            "calls are inlined more than %" PRIu64 " deep; the outer ones are left out", limit);

        SAY(SOURCE_NOT_A_LANGUAGE,
            "%s is not shown: it has no source language's suffix, and only the input names %s; "
            "give that with -e if you trust it",
            subject, other);
        SAY(SOURCE_OUTSIDE,
            "%s is not shown: it is outside the current directory and any --search tree, and only "
            "the input names %s",
            subject, other);
        SAY(SOURCE_DIFFERS,
            "%s is not shown: its checksum differs from the source that %s was built from", subject,
            other);
        SAY(SOURCE_AMBIGUOUS, "%s is not shown: %s differs from it, and fits as well", subject,
            detail);
        SAY(SOURCE_UNRELATED,
            "%s is not shown: nothing but its name suggests that it is a source of %s", subject,
            other);
        SAY(SOURCE_NEWER, "%s is newer than %s, so its lines may have moved", subject, other);

        SAY(CANNOT_WRITE, "cannot write %s: %s", subject, cause);
        SAY(OUTPUT_NOT_ORDINARY_FILE, "cannot write %s: it is not an ordinary file", subject);
        SAY(OUTPUT_NOT_AN_INDEX,
            "cannot write %s: that would replace a binary or other file that is not an index",
            subject);
        SAY(OUTPUT_IS_BROKEN_LINK, "cannot write %s: it is a link that leads to no file", subject);
        SAY(OUTPUT_IS_BETTER,
            "cannot write %s: it is a more complete index of the same build; delete it first to "
            "replace it",
            subject);
        SAY(TOO_MANY_NAMES, "cannot write %s: its names are over the limit of 4 GiB", subject);
        SAY(ALREADY_INDEX, "%s: this is an index already", subject);
        SAY(ONLY_LIBBFD_READS, "%s: only libbfd can read its debug information", subject);
        SAY(INLINED_TOO_DEEP, "%s: calls are inlined more than %" PRIu64 " deep", subject, limit);
        SAY(INPUT_DAMAGED, "%s: it or its debug information is damaged", subject);

        SAY(CACHE_BYPASSED, "-b, GNUTARGET and --resolver=bfd bypass the cache");
        SAY(CACHE_NO_PROGRAM_ID, "this program was linked without a build ID");
        SAY(CACHE_NO_HOME, "neither XDG_CACHE_HOME nor HOME names a folder");
        SAY(CACHE_NO_LASTING_PATH, "the file has no lasting path");
        SAY(CACHE_FOLDER_UNUSABLE, "cannot use the folder '%s': %s", subject, cause);
        SAY(CACHE_FOLDER_FOREIGN, "the folder '%s' belongs to another user", subject);
        SAY(CACHE_FOLDER_SHARED, "others can write to the folder '%s'; give it mode 700", subject);
        SAY(CACHE_BINARY_GONE, "%s: the file is gone, and its entry in the cache is damaged",
            subject);
        SAY(CACHE_WRITER_FAILED, "the last one did not finish; another will try within an hour");
        SAY(CACHE_INPUT_OFF_LIMITS, "%s: one of its debug files is under /proc, /dev or /sys",
            subject);
        SAY(CACHE_BUSY, "%" PRIu64 " other writers are at work on files as large", limit);
        SAY(CACHE_CANNOT_LOCK, "cannot lock the cache: %s", cause);
        SAY(CACHE_AWAITS_SERVER, "%s: a debug file is missing, and debuginfod may yet supply it",
            subject);
        SAY(CACHE_INDEX_TOO_LARGE,
            "%s: its index takes %" PRIu64 " bytes, which is more than --cache-size", subject,
            number);
        SAY(CACHE_INPUT_CHANGED, "'%s' changed while the index was being made", subject);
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
    if (reason->error_number)
        return arena_printf(arena, "its debug information is in '%s', which cannot be opened: %s",
                            reason->file_name ? reason->file_name : "another file",
                            strerror(reason->error_number));
    switch (reason->kind) {
    case REASON_NONE:
    case REASON_KIND_COUNT:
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
    case REASON_NOT_IN_GO_TABLE:
        return "Go's own table has no line here: this is padding, data or C code; for the last "
               "two, build without -ldflags='-s -w'";
    case REASON_GO_TABLE_UNKNOWN:
        return "the Go program has no DWARF, and its own table is from before Go 1.18, of an "
               "unknown release, or obfuscated; build it without -ldflags='-s -w'";
    case REASON_DSYM_ABSENT:
        return arena_printf(arena,
                            "%s; put the one with UUID %s beside the file, or give --search; "
                            "dsymutil makes it from a build with -g",
                            reason->found_other_build
                                ? "the dSYM that was found is from another build"
                                : "the file has no dSYM and no debug map",
                            reason->build_id ? reason->build_id : "(none)");
    case REASON_OBJECT_FILE_ABSENT:
        return arena_printf(
            arena, "the DWARF was left in '%s', which %s; give --search, or use the build's dSYM",
            reason->file_name,
            reason->found_other_build ? "has changed since it was linked" : "is missing");
    case REASON_NO_DWARF_IN_WASM:
        return "the module has no DWARF; build it with -g, and pass -g to wasm-opt too";
    case REASON_PDB_ABSENT:
        return arena_printf(
            arena, "%s; put '%s' with build ID %s beside the file, or give --search",
            reason->found_other_build ? "the PDB that was found is from another build"
                                      : "the PDB is missing",
            reason->file_name, reason->build_id ? reason->build_id : "(none)");
    case REASON_PDB_UNREADABLE:
        return arena_printf(arena, "the PDB '%s' cannot be used; give it with -e to learn why",
                            reason->file_name);
    case REASON_NOT_IN_PDB:
        return "the PDB has no line here: it keeps none for variables or padding, and code needs "
               "/Zi, /Z7 or -g";
    }
    return NULL;
}

const char *reason_code(const struct reason *reason)
{
    switch (reason->kind) {
    case REASON_NO_SECTION:
        return "outside-file";
    case REASON_DEBUG_FILE_ABSENT:
    case REASON_DWZ_FILE_ABSENT:
    case REASON_DWO_FILE_ABSENT:
    case REASON_DSYM_ABSENT:
    case REASON_OBJECT_FILE_ABSENT:
    case REASON_PDB_ABSENT:
        if (reason->error_number)
            return "debug-file-unreadable";
        return reason->found_other_build ? "debug-file-mismatched" : "debug-file-missing";
    case REASON_STRIPPED:
    case REASON_NO_DEBUG_INFO:
    case REASON_STRIPPED_MODULE:
    case REASON_NO_DWARF:
    case REASON_NO_DWARF_IN_WASM:
    case REASON_GO_TABLE_UNKNOWN:
    case REASON_PDB_UNREADABLE:
        return "no-debug-info";
    case REASON_DAMAGED:
        return "damaged";
    default:
        return "no-line";
    }
}

const char *frame_problem_code(const struct problem *problem)
{
    switch (problem->code) {
    case PROBLEM_WRONG_BUILD_ID:
    case PROBLEM_WRONG_RELEASE:
    case PROBLEM_MAPPED_FILE_GONE:
    case PROBLEM_FRAME_WRONG_SIZE:
    case PROBLEM_FRAME_SYMBOL_MOVED:
    case PROBLEM_FRAME_OTHER_LINK_TIME:
    case PROBLEM_FRAME_BESIDE_MISFIT:
    case PROBLEM_FRAME_FOLLOWS_NO_CALL:
    case PROBLEM_FRAME_SPLITS_INSTRUCTION:
    case PROBLEM_FRAME_MAPPING_MISFITS:
    case PROBLEM_FRAME_OTHER_RELEASE:
    case PROBLEM_FRAME_OTHER_MACHINE:
        return "other-build";
    case PROBLEM_FRAME_UNCONFIRMED:
    case PROBLEM_NEWER_THAN_LOG:
        return "unconfirmed-build";
    case PROBLEM_FRAME_AMBIGUOUS:
    case PROBLEM_FRAME_MAY_BE_CRASH_SITE:
    case PROBLEM_TWO_BUILDS_FIT:
        return "ambiguous";
    case PROBLEM_END_OF_REPORT:
        return "end-of-report";
    case PROBLEM_TOO_MANY_BUILDS:
    case PROBLEM_LINE_TOO_LONG:
    case PROBLEM_TOO_MANY_FRAMES:
    case PROBLEM_TOO_MANY_NAMESAKES:
    case PROBLEM_LIST_TOO_LONG:
    case PROBLEM_SEARCH_TOO_LONG:
    case PROBLEM_CALLERS_CUT:
        return "limit";
    default:
        return "not-looked-up";
    }
}
