/* The probes whose subject is a path. docs/index-format.md specifies those that the cache
 * stores. */
#ifndef CHANGES_PROBES_H
#define CHANGES_PROBES_H

#include "changes/stamps.h"

#include <stdint.h>

extern const struct probe probe_status;       /* file_stamp of whatever is there, or 0 */
extern const struct probe probe_file;         /* file_state */
extern const struct probe probe_lasting_file; /* file_state, plus a build ID or CRC */
extern const struct probe probe_real_path;    /* where the path's symbolic links lead */
extern const struct probe probe_mapping;      /* image_map's errno value, or 0 */

/* Returns a hash of a regular file's status and of our right to read it, or 0 if there is none. */
uint64_t file_state(const char *path);

/* Sleeps until any further change to the file would give it new timestamps. */
void file_wait_to_settle(const char *path);

/* Stamps the file at a path, or its absence. Accepts NULL for the list. A lasting list is checked
 * by later processes, so there this waits for the timestamps to settle and uses probe_lasting_file.
 * Returns false only if the path was found not to exist. */
bool stamps_add_file(struct stamps *stamps, const char *path);

/* Mix a number or a string into a running hash. */
uint64_t stamp_mix(uint64_t hash, uint64_t value);
uint64_t stamp_mix_text(uint64_t hash, const char *text);

#endif
