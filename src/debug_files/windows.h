/* Where Windows' tools put a program's PDB. */
#ifndef DEBUG_FILES_WINDOWS_H
#define DEBUG_FILES_WINDOWS_H

#include "format/object.h"
#include "search/file_search.h"

/* Tries the places that need no walk of a tree: the debug directories, beside the binary, the path
 * that the linker recorded, and the debug and search directories as symbol stores. */
void pdb_try_usual_places(struct file_search *search, const struct debug_link *link,
                          const char *binary);

/* Hashes the names in a path's directory that equal its base name, ignoring case. */
extern const struct probe probe_spellings;

#endif
