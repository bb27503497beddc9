/* The folder in which the cache keeps its files: their names, the writers' locks, and the limit on
 * their size. Files that are not named as ours are never touched. */
#ifndef CACHE_FOLDER_H
#define CACHE_FOLDER_H

#include "base/arena.h"
#include "base/problem.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define CACHE_ENTRY_SUFFIX ".index"
/* A refusal says why there is no entry, or is empty if a writer died. */
#define CACHE_REFUSAL_SUFFIX ".refused"

enum { CACHE_KEY_DIGITS = 16, CACHE_WRITER_LIMIT = 2 };

struct cache_key {
    char digits[CACHE_KEY_DIGITS + 1];
};

/* Different bytes can have one key, so an entry must hold the bytes too. */
struct cache_key cache_key_of(const void *bytes, size_t size);

/* Returns $XDG_CACHE_HOME/fast-addr2line or its default, or NULL if there is no home. */
const char *cache_folder_default(struct arena *arena);

/* True if the folder exists, is this user's, and nobody else can write to it. The error's number is
 * ENOENT if it does not exist. */
bool cache_folder_check(const char *folder, struct error *error);

/* Fails if the folder would lie in another user's home, as it does when sudo keeps the environment.
 */
bool cache_folder_is_in_our_home(const char *folder, bool is_default, struct error *error);

/* Creates the folder if need be, checks it, and opens its lock file. Returns -1 on failure. Closing
 * the descriptor gives up its locks, and so does the death of the process. */
int cache_folder_open_locks(const char *folder, struct error *error);

/* Takes the sole right to write the key's files. If another writer has it, waits or fails. */
bool cache_folder_lock(int locks, const struct cache_key *key, bool waits, struct error *error);

/* Takes one of the slots that limit how many writers run at once. Writers of much smaller files do
 * not count against the limit, as the largest file gains most from an index. */
bool cache_folder_take_slot(int locks, uint64_t dwarf_size, struct error *error);

/* These look at the locks, and take none. */
bool cache_folder_is_locked(int locks, const struct cache_key *key);
bool cache_folder_has_free_slot(int locks, uint64_t dwarf_size, struct error *error);

/* Deletes what dead writers left, and the least recently used files until the rest take at most
 * `size_limit` bytes. Tags the folder as a cache for backup programs, unless it holds files that
 * are not ours. The caller must not be saving a file. */
void cache_folder_tidy(const char *folder, int locks, uint64_t size_limit);

void cache_folder_mark_used(const char *path);

/* True if the disk can take that many bytes, or does not say. */
bool cache_folder_has_room(int locks, uint64_t size);

#endif
