/* Downloads through elfutils' client library, which is loaded only on demand, as it brings in curl
 * and TLS. */
#ifndef SEARCH_DEBUGINFOD_H
#define SEARCH_DEBUGINFOD_H

#include "search/file_search.h"

/* Fetches the debug file with this build ID from $DEBUGINFOD_URLS and tries it, if the settings
 * allow that. If this program was built without debuginfod, it warns instead. The ID is in
 * hexadecimal, or NULL. */
void debuginfod_try(struct file_search *search, const char *build_id);

#endif
