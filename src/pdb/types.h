/* A PDB's two streams of type records, of which little is needed: the names of inlined functions,
 * and the sizes of variables. */
#ifndef PDB_TYPES_H
#define PDB_TYPES_H

#include <stdint.h>

struct pdb;

/* Returns the qualified name of the function with this ID, or NULL. */
const char *pdb_function_name(struct pdb *pdb, uint32_t id);

/* Returns 0 if it is unknown. */
uint64_t pdb_type_size(struct pdb *pdb, uint32_t type);

#endif
