/* Downloads through elfutils' client. It is loaded only here, as it brings in curl and TLS. */
#ifndef OBJECT_DEBUGINFOD_H
#define OBJECT_DEBUGINFOD_H

#include "object/hunt.h"

/* Fetches the debug file with this build ID from $DEBUGINFOD_URLS, and tries it. */
void hunt_try_debuginfod(struct hunt *hunt, const uint8_t *build_id, size_t size);

#endif
