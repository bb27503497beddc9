/* The probes whose subject is a path. docs/index-format.md says what those of the cache read. */
#ifndef CHANGES_PROBES_H
#define CHANGES_PROBES_H

#include "changes/stamps.h"

#include <stdint.h>

extern const struct probe probe_status;       /* file_stamp of whatever is there, or 0 */
extern const struct probe probe_file;         /* file_state */
extern const struct probe probe_lasting_file; /* the same, and the file's contents */
extern const struct probe probe_real_path;    /* where the path's symbolic links lead */
extern const struct probe probe_mapping;      /* image_map's errno value, or 0 */

/* Returns a hash of a regular file's status and of our right to read it, or 0 if there is none. */
uint64_t file_state(const char *path);

/* Waits until any further change to the file would give it new times. */
void file_wait_to_settle(const char *path);

/* Stamps the file at a path, or that there is none. Accepts NULL for the list. Nothing watches the
 * files of a lasting list meanwhile, so for that it waits, and describes the contents too. Returns
 * false if it saw that nothing is at the path. */
bool stamps_add_file(struct stamps *stamps, const char *path);

/* Each returns a hash of the hash so far and its second argument. */
uint64_t stamp_mix(uint64_t hash, uint64_t value);
uint64_t stamp_mix_text(uint64_t hash, const char *text);

#endif
