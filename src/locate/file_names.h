/* What a path says about the file at its end. Nothing here touches the disk. */
#ifndef LOCATE_FILE_NAMES_H
#define LOCATE_FILE_NAMES_H

#include "base/arena.h"

#include <stdbool.h>
#include <stddef.h>

#define KERNEL_NAME "vmlinux"
#define INDEX_SUFFIX ".a2l"

/* Returns the name that all copies of a binary share: the base name without suffixes for
 * compression, debug files or indexes, a kernel's without its release, and a kernel module's with
 * underscores for hyphens. So it is "snd_pcm.ko" for "sound/snd-pcm.ko.debug.xz". */
const char *file_name_stem(const char *path, struct arena *arena);

/* True if a report that has the first stem may mean a file that has the second: Windows ignores
 * case and may leave out a suffix, and a library has names with more or less of its version. */
bool file_name_may_mean(const char *stem, const char *other);

/* True for the likes of "ext4.ko.xz", "vmlinux.gz" and "ls.debug.zst", but not for any archive. */
bool file_name_is_packed_binary(const char *path);

bool file_name_is_index(const char *path);

/* True if it ends as the sources of a compiled language do. */
bool file_name_is_source(const char *path);

/* Counts the directories that agree, going back from the two base names. */
size_t file_name_shared_directories(const char *path, const char *other);

/* Returns the release in ".../vmlinux-RELEASE", or NULL. */
const char *file_name_kernel_release(const char *path, struct arena *arena);

enum release_match { RELEASE_OTHER, RELEASE_NOT_NAMED, RELEASE_SAME };

enum release_match file_name_match_release(const char *path, const char *release);

#endif
