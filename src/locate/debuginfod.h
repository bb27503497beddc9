/* Downloads through elfutils' client. It is loaded only here, as it brings in curl and TLS. */
#ifndef LOCATE_DEBUGINFOD_H
#define LOCATE_DEBUGINFOD_H

#include "locate/file_search.h"

#include <stddef.h>
#include <stdint.h>

/* Fetches the debug file with this build ID from $DEBUGINFOD_URLS, and tries it. A build that
 * cannot do so warns instead. */
void debuginfod_try(struct file_search *search, const uint8_t *build_id, size_t size);

#endif
