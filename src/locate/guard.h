/* Keeps a report that came from elsewhere, such as a log, from making us open the report itself, or
 * anything under /proc, /dev or /sys. Through those it could pass for a binary, and that for a list
 * of files to print. */
#ifndef LOCATE_GUARD_H
#define LOCATE_GUARD_H

#include "base/log.h"
#include "base/problem.h"
#include "base/settings.h"
#include "format/object.h"

#include <stdbool.h>
#include <sys/stat.h>

struct file_guard;

/* What lies below the directories that the settings name is allowed, wherever those are. The
 * settings must outlive the guard. */
struct file_guard *file_guard_create(const struct settings *settings);

/* Accepts NULL. */
void file_guard_free(struct file_guard *guard);

void file_guard_add_report(struct file_guard *guard, const struct stat *report);

/* The rest take NULL for a guard that allows everything. Any thread may call them. */

/* True if the path leads to such a file, or through such a directory, by any link. */
bool file_guard_forbids_path(const struct file_guard *guard, const char *path);

/* The same for an entry of a directory that is allowed. It must not be a link. */
bool file_guard_forbids_entry(const struct file_guard *guard, const struct stat *entry);

/* As object_open, for a path that is allowed. A report must not end the run by naming a huge file.
 */
struct object *file_guard_open(const struct file_guard *guard, const char *path,
                               const struct object_choice *choice, const struct log_sink *log,
                               struct error *error);

#endif
