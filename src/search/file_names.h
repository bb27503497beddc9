/* What can be inferred about a file from its path alone. Nothing here touches the disk. */
#ifndef SEARCH_FILE_NAMES_H
#define SEARCH_FILE_NAMES_H

#include "base/arena.h"

#include <stdbool.h>
#include <stddef.h>

#define KERNEL_NAME "vmlinux"
#define LOCAL_LIBRARIES "/usr/local/lib/"
#define INDEX_SUFFIX ".a2l"

/* Returns the name that all copies of a binary share: the base name without suffixes for
 * compression, debug files or indexes, a kernel's without its release, and a kernel module's with
 * underscores for hyphens. So it is "snd_pcm.ko" for "sound/snd-pcm.ko.debug.xz". */
const char *file_name_stem(const char *path, struct arena *arena);

/* True if `stem`, from a log or other report, may refer to a file whose stem is `other`. Windows
 * ignores case and may leave out a suffix, and libz.so.1 may be stored as libz.so.1.3. */
bool file_name_may_mean(const char *stem, const char *other);

/* True for a compressed binary such as "ext4.ko.xz", "vmlinux.gz" or "ls.debug.zst", but not for
 * other compressed files. */
bool file_name_is_packed_binary(const char *path);

bool file_name_is_index(const char *path);

/* True below /lib, /usr/lib and variants such as lib64, where each machine has its own builds. */
bool file_name_is_system_library(const char *path);

/* True if the path has the suffix of a compiled language's sources. */
bool file_name_is_source(const char *path);

/* Counts the directory names that match, going back from the two base names. */
size_t file_name_shared_directories(const char *path, const char *other);

/* Returns the release in ".../vmlinux-RELEASE", or NULL. */
const char *file_name_kernel_release(const char *path, struct arena *arena);

enum release_match { RELEASE_OTHER, RELEASE_NOT_NAMED, RELEASE_SAME };

/* Says whether the file's name or its directories name this kernel release, another, or none. */
enum release_match file_name_match_release(const char *path, const char *release);

#endif
