#include "search/file_names.h"

#include "base/c_string.h"
#include "base/compiler.h"

#include <fnmatch.h>
#include <libiberty.h>
#include <limits.h>
#include <safe-ctype.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <sys/param.h>

#define KERNEL_PREFIX KERNEL_NAME "-"

/* Shortens the length if the name ends in the suffix. */
static bool drop_suffix(const char *name, size_t *length, const char *suffix)
{
    size_t size = strlen(suffix);
    if (*length <= size || memcmp(name + *length - size, suffix, size) != 0)
        return false;
    *length -= size;
    return true;
}

static bool drop_compression_suffix(const char *name, size_t *length)
{
    return drop_suffix(name, length, ".xz") || drop_suffix(name, length, ".zst") ||
           drop_suffix(name, length, ".gz");
}

static bool drop_debug_suffix(const char *name, size_t *length)
{
    return drop_suffix(name, length, ".debug") || drop_suffix(name, length, ".dbg") ||
           drop_suffix(name, length, ".sym");
}

/* Returns the length without the suffixes for compression, an index and a debug file. */
static size_t bare_length(const char *name)
{
    size_t length = strlen(name);
    drop_compression_suffix(name, &length);
    if (drop_suffix(name, &length, INDEX_SUFFIX))
        drop_compression_suffix(name, &length);
    drop_debug_suffix(name, &length);
    return length;
}

static char *copy_bare(const char *name, struct arena *arena)
{
    return arena_copy_text(arena, name, bare_length(name));
}

/* Returns what follows "vmlinux-" if it can be a release, or NULL. */
static const char *after_kernel_prefix(const char *name)
{
    size_t length = strlen(KERNEL_PREFIX);
    return starts_with(name, KERNEL_PREFIX) && ISDIGIT(name[length]) ? name + length : NULL;
}

const char *file_name_stem(const char *path, struct arena *arena)
{
    const char *name = lbasename(path);
    if (after_kernel_prefix(name))
        return KERNEL_NAME;
    char *stem = copy_bare(name, arena);
    size_t length = strlen(stem);
    if (drop_suffix(stem, &length, ".ko"))
        for (char *at = stem; (at = strchr(at, '-'));)
            *at = '_';
    return stem;
}

static bool is_binary_suffix(const char *suffix)
{
    static const char *const suffixes[] = {".dll", ".exe",  ".sys",  ".pyd",   ".so",
                                           ".elf", ".node", ".wasm", ".dylib", ".efi"};
    for (size_t i = 0; i < COUNT_OF(suffixes); i++)
        if (strcasecmp(suffix, suffixes[i]) == 0)
            return true;
    return starts_with(suffix, ".so.");
}

/* A symbol store may have a program's PDB and not the program. */
static bool is_pdb_of(const char *stem, const char *other)
{
    const char *dot = strrchr(other, '.');
    size_t length = dot ? (size_t)(dot - other) : 0;
    return dot && strcasecmp(dot, ".pdb") == 0 && strncasecmp(stem, other, length) == 0 &&
           (!stem[length] || is_binary_suffix(stem + length));
}

bool file_name_may_mean(const char *stem, const char *other)
{
    if (is_pdb_of(stem, other))
        return true;
    size_t length = strlen(stem), other_length = strlen(other), shared = MIN(length, other_length);
    if (strncasecmp(stem, other, shared) != 0)
        return false;
    if (length == other_length) {
        const char *suffix = strrchr(stem, '.');
        return suffix && is_binary_suffix(suffix);
    }
    const char *more = (length > other_length ? stem : other) + shared;
    const char *library = strstr(stem, ".so");
    if (library && (size_t)(library - stem) < shared)
        return more[0] == '.' && ISDIGIT(more[1]);
    return length < other_length && is_binary_suffix(more);
}

bool file_name_is_packed_binary(const char *path)
{
    const char *name = lbasename(path);
    size_t length = strlen(name);
    return drop_compression_suffix(name, &length) &&
           (drop_debug_suffix(name, &length) || drop_suffix(name, &length, INDEX_SUFFIX) ||
            drop_suffix(name, &length, ".ko") || starts_with(name, KERNEL_NAME));
}

bool file_name_is_index(const char *path)
{
    size_t length = strlen(path);
    drop_compression_suffix(path, &length);
    return drop_suffix(path, &length, INDEX_SUFFIX);
}

bool file_name_is_system_library(const char *path)
{
    take_prefix(&path, "/usr");
    return take_prefix(&path, "/lib") && path[strspn(path, "x2346")] == '/';
}

bool file_name_is_source(const char *path)
{
    static const char *const suffixes[] = {
        "c",    "h",   "cc",  "cp",    "cpp",  "cxx", "c++", "cppm", "ixx",  "hh",   "hpp", "hxx",
        "h++",  "inl", "ipp", "tcc",   "tpp",  "ino", "m",   "mm",   "cu",   "cuh",  "hip", "cl",
        "ispc", "s",   "sx",  "asm",   "nasm", "y",   "yy",  "l",    "ll",   "f",    "for", "f77",
        "f90",  "f95", "f03", "f08",   "adb",  "ads", "pas", "pp",   "cob",  "cbl",  "rs",  "go",
        "d",    "zig", "nim", "swift", "kt",   "hs",  "ml",  "cr",   "odin", "vala", "pyx", "jl"};
    const char *dot = strrchr(lbasename(path), '.');
    for (size_t i = 0; dot && i < COUNT_OF(suffixes); i++)
        if (strcasecmp(dot + 1, suffixes[i]) == 0)
            return true;
    return false;
}

struct component {
    const char *start;
    size_t length; /* 0 once the path is used up */
};

/* Returns the directory that comes before `at`, passing over any "." and ".debug". */
static struct component directory_before(const char *path, const char *at)
{
    for (;;) {
        while (at > path && at[-1] == '/')
            at--;
        const char *end = at;
        while (at > path && at[-1] != '/')
            at--;
        if (at == end || !(starts_with(at, "./") || starts_with(at, ".debug/")))
            return (struct component){at, (size_t)(end - at)};
    }
}

size_t file_name_shared_directories(const char *path, const char *other)
{
    struct component a = {.start = lbasename(path)};
    struct component b = {.start = lbasename(other)};
    for (size_t count = 0;; count++) {
        a = directory_before(path, a.start);
        b = directory_before(other, b.start);
        if (a.length == 0 || a.length != b.length || memcmp(a.start, b.start, a.length) != 0)
            return count;
    }
}

const char *file_name_kernel_release(const char *path, struct arena *arena)
{
    const char *release = after_kernel_prefix(lbasename(path));
    return release ? copy_bare(release, arena) : NULL;
}

static enum release_match match_exactly(const char *text, size_t length, const char *release)
{
    return length == strlen(release) && starts_with(text, release) ? RELEASE_SAME : RELEASE_OTHER;
}

static bool starts_with_version(const char *text, const char *version)
{
    return starts_with(text, version) && !ISALNUM(text[strlen(version)]);
}

/* A directory may be named after a release, a package of it, or the sources that it came from. */
static enum release_match match_directory(struct component directory, const char *release)
{
    static const char *const patterns[] = {"[2-9].[0-9]*.[0-9]*", "linux-*[0-9].[0-9]*",
                                           "kernel-*[0-9].[0-9]*"};
    char name[NAME_MAX + 1];
    snprintf(name, sizeof name, "%.*s", (int)directory.length, directory.start);
    const char *version = name + strcspn(name, "0123456789");
    if (version == name ? strcmp(name, release) == 0 : starts_with_version(version, release))
        return RELEASE_SAME;
    for (size_t i = 0; i < COUNT_OF(patterns); i++)
        if (fnmatch(patterns[i], name, 0) == 0 && !starts_with_version(release, version))
            return RELEASE_OTHER;
    return RELEASE_NOT_NAMED;
}

enum release_match file_name_match_release(const char *path, const char *release)
{
    const char *name = lbasename(path);
    const char *own = after_kernel_prefix(name);
    if (own)
        return match_exactly(own, bare_length(own), release);

    /* The innermost directory that names a release decides. */
    for (struct component directory = directory_before(path, name); directory.length > 0;) {
        struct component parent = directory_before(path, directory.start);
        if (parent.length > 0 && starts_with(parent.start, "modules/") && ISDIGIT(*directory.start))
            return match_exactly(directory.start, directory.length, release);
        enum release_match match = match_directory(directory, release);
        if (match != RELEASE_NOT_NAMED)
            return match;
        directory = parent;
    }
    return RELEASE_NOT_NAMED;
}
