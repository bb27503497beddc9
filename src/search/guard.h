/* Stops untrusted input (a report: a log, saved map or core) from making us open the report itself,
 * or anything under /proc, /dev or /sys. Otherwise a report could pose as a binary, whose DWARF
 * could name any file as a source to print. */
#ifndef SEARCH_GUARD_H
#define SEARCH_GUARD_H

#include "base/settings.h"

#include <stdbool.h>
#include <sys/stat.h>

struct file_guard;

/* The settings' search and debug directories are trusted, even if they lie in a forbidden
 * directory. The settings must outlive the guard. */
struct file_guard *file_guard_create(const struct settings *settings);

/* Accepts NULL. */
void file_guard_free(struct file_guard *guard);

/* Forbids the file that a report is read from. */
void file_guard_add_report(struct file_guard *guard, const struct stat *report);

/* The functions below accept a NULL guard, which allows everything. They are thread-safe. */

/* True if the path leads to a forbidden file, or through a forbidden directory, by any link. */
bool file_guard_forbids_path(const struct file_guard *guard, const char *path);

/* The same for an entry of an allowed directory. The entry must not be a link. */
bool file_guard_forbids_entry(const struct file_guard *guard, const struct stat *entry);

#endif
