/* Microsoft's program database, which holds the CodeView records of a PE file. Opening one reads
 * only headers. All else is read in place when it is first needed, by any thread.
 *
 * An address here is in CodeView's form: a section's number in the high half, and an offset in the
 * low one. Strings last until the PDB is closed. */
#ifndef PDB_PDB_H
#define PDB_PDB_H

#include "base/answer.h"
#include "base/cursor.h"
#include "base/log.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { PDB_GUID_SIZE = 16, PE_SECTION_HEADER_SIZE = 40 };

enum pdb_kind {
    PDB_READABLE,
    PDB_DAMAGED,
    PDB_TOO_OLD,
    PDB_FASTLINK,   /* Its records were left in the object files. */
    PDB_ONLY_TYPES, /* A compiler wrote it, not a linker. */
    PDB_MANAGED,    /* It describes .NET code. */
};

struct pdb_header {
    enum pdb_kind kind;
    const uint8_t *guid;
    uint32_t age;
    uint16_t machine;              /* as PE numbers them */
    struct cursor section_headers; /* as the PE file has them */
};

struct pdb;

bool pdb_has_magic(struct cursor start);

/* Fills in the header, and returns NULL unless its kind is PDB_READABLE. The bytes and `damage`
 * must outlive the PDB. */
struct pdb *pdb_open(struct cursor file, struct damage *damage, struct pdb_header *header);

/* Accepts NULL. */
void pdb_close(struct pdb *pdb);

/* These two convert from and to an RVA, and return 0 if the address has no counterpart. They follow
 * the OMAP tables of a program that was rearranged after it was linked. */
uint64_t pdb_address_of(const struct pdb *pdb, uint32_t rva, uint64_t *valid_length);
uint32_t pdb_rva_of(const struct pdb *pdb, uint64_t address);

/* Sets the frames of the code at an address, and returns true if there are any. A function's
 * `start` is left as an RVA. `*reason` says why a line may be missing. */
bool pdb_find_code(struct pdb *pdb, uint64_t address, struct frames *frames,
                   enum reason_kind *reason, uint64_t *valid_length);

size_t pdb_module_count(struct pdb *pdb);

/* Visits the address of each row of a module's line tables and inlined calls. If `visit` is NULL,
 * it only decodes them, ready for later look-ups. */
void pdb_visit_rows(struct pdb *pdb, size_t module, void (*visit)(void *context, uint64_t address),
                    void *context);

/* Visits the source files that have an MD5. That reads every module. */
void pdb_visit_checksums(struct pdb *pdb, checksum_visitor *visit, void *context);

struct pdb_symbol {
    uint64_t address, size; /* The size is 0 for a public symbol that is an alias. */
    const char *name;
    enum { PDB_FUNCTION, PDB_VARIABLE, PDB_PUBLIC } kind;
};

/* Lists all the functions, variables and public symbols, by address. That reads every module. */
const struct pdb_symbol *pdb_symbols(struct pdb *pdb, size_t *count);

#endif
