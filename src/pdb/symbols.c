/* A PDB's symbols: the public ones that the linker saw, and the functions and variables that the
 * compilers described. */
#include "base/cursor.h"
#include "base/log.h"
#include "base/sort.h"
#include "base/threads.h"
#include "base/valid_length.h"
#include "base/vec.h"
#include "pdb/file.h"
#include "pdb/module.h"
#include "pdb/msf.h"
#include "pdb/pdb.h"
#include "pdb/types.h"

#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <sys/param.h>

/* The stream of symbol records can contain dead records, so it is never walked, only read at the
 * offsets that tables give. */
static struct record record_at(struct pdb *pdb, uint64_t offset)
{
    uint64_t size = cursor_peek(msf_read(pdb->records, offset, 2), 0, 2);
    struct cursor bytes = msf_read(pdb->records, offset, 2 + size);
    return take_record(&bytes);
}

/* The offsets of the public symbols' records, in order of address, follow a hash table. */
struct public_list {
    uint64_t start;
    size_t count;
};

static struct public_list list_publics(struct pdb *pdb)
{
    enum { HEADER_SIZE = 28 };
    struct cursor header = msf_read(pdb->publics, 0, HEADER_SIZE);
    uint64_t start = HEADER_SIZE + (uint64_t)cursor_u32(&header), size = cursor_u32(&header);
    return (struct public_list){start, start + size <= pdb->publics->size ? (size_t)size / 4 : 0};
}

static struct pdb_symbol public_at(struct pdb *pdb, struct public_list list, size_t index)
{
    struct record record =
        record_at(pdb, cursor_peek(msf_read(pdb->publics, list.start + 4 * index, 4), 0, 4));
    cursor_u32(&record.body); /* flags */
    uint64_t address = take_address(&record.body);
    return (struct pdb_symbol){address, .kind = PDB_PUBLIC,
                               .name = record.kind == S_PUB32 ? cursor_string(&record.body) : NULL};
}

static size_t count_publics_up_to(struct pdb *pdb, struct public_list list, uint64_t address,
                                  uint64_t *valid_length)
{
    size_t low = 0, high = list.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        uint64_t start = public_at(pdb, list, middle).address;
        valid_length_stop_at(valid_length, address, start);
        if (start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

struct pdb_symbol pdb_find_public(struct pdb *pdb, uint64_t address, uint64_t *valid_length)
{
    struct public_list list = list_publics(pdb);
    size_t passed = count_publics_up_to(pdb, list, address, valid_length);
    if (passed == 0)
        return (struct pdb_symbol){0};
    struct pdb_symbol last = public_at(pdb, list, passed - 1);
    size_t earlier = count_publics_up_to(pdb, list, last.address - 1, &(uint64_t){1});
    struct pdb_symbol first = public_at(pdb, list, earlier);
    return first.address == last.address ? first : last;
}

/* Many entries can lead to one long name, so the total is bounded. */
struct symbol_lister {
    struct pdb *pdb;
    uint64_t room;
};

static void add_symbol(struct symbol_lister *lister, struct pdb_symbol symbol)
{
    size_t length = symbol.name ? strlen(symbol.name) : 0;
    lister->room -= MIN(length, lister->room);
    if (length > 0 && lister->room > 0)
        VEC_PUSH(&lister->pdb->symbols) = symbol;
}

static void add_if_variable(struct symbol_lister *lister, struct record record)
{
    if (record.kind != S_GDATA32 && record.kind != S_LDATA32)
        return;
    uint64_t size = pdb_type_size(lister->pdb, cursor_u32(&record.body));
    uint64_t address = take_address(&record.body);
    add_symbol(lister,
               (struct pdb_symbol){address, size, cursor_string(&record.body), PDB_VARIABLE});
}

/* Only a function's first part is listed, as the offset in NAME+OFFSET counts from there. */
static void add_module(struct symbol_lister *lister, const struct module_tables *tables)
{
    for (size_t i = 0; i < tables->function_count; i++) {
        const struct pdb_function *function = &tables->functions[i];
        const struct function_part *part = &tables->parts[function->first_part];
        if (part->start == function->entry)
            add_symbol(lister, (struct pdb_symbol){part->start, part->end - part->start,
                                                   function->name, PDB_FUNCTION});
    }
    for (struct cursor records = tables->records; cursor_left(&records) > 0;)
        add_if_variable(lister, take_record(&records));
}

static void add_globals(struct symbol_lister *lister)
{
    enum { HEADER_SIZE = 16 };
    struct msf_stream *stream = lister->pdb->globals;
    struct cursor entries =
        msf_read(stream, HEADER_SIZE, cursor_peek(msf_read(stream, 0, HEADER_SIZE), 8, 4));
    /* Each has the record's offset plus 1, and a count of references. */
    while (cursor_left(&entries) > 0 && lister->room > 0)
        add_if_variable(lister, record_at(lister->pdb, (uint32_t)cursor_u64(&entries) - 1));
}

/* Drops repeats. A symbol of unknown size extends to the next symbol, within its contribution. */
static void measure_symbols(struct pdb *pdb)
{
    struct pdb_symbol *all = pdb->symbols.items;
    size_t kept = 0;
    for (size_t i = 0, next = 0; i < pdb->symbols.count; i++) {
        struct pdb_symbol symbol = all[i];
        bool is_alias = kept > 0 && all[kept - 1].address == symbol.address;
        if (is_alias && strcmp(all[kept - 1].name, symbol.name) == 0)
            continue;
        while (next < pdb->symbols.count && (next <= i || all[next].address == symbol.address))
            next++;
        if (symbol.size == 0 && !is_alias) {
            uint64_t end = pdb_find_contribution(pdb, symbol.address, &(uint64_t){1}).end;
            end = next < pdb->symbols.count ? MIN(end, all[next].address) : end;
            symbol.size = end - MIN(end, symbol.address);
        }
        all[kept++] = symbol;
    }
    pdb->symbols.count = kept;
}

const struct pdb_symbol *pdb_symbols(struct pdb *pdb, size_t *count)
{
    if (once_begin(&pdb->symbols_listed)) {
        struct symbol_lister lister = {pdb, reread_limit(cursor_left(&pdb->msf.file))};
        for (size_t i = 0; i < pdb_module_count(pdb); i++)
            add_module(&lister, pdb_module_read(pdb, &pdb->modules.items[i]));
        add_globals(&lister);
        struct public_list publics = list_publics(pdb);
        for (size_t i = 0; i < publics.count && lister.room > 0; i++)
            add_symbol(&lister, public_at(pdb, publics, i));
        if (lister.room == 0)
            damage_report(pdb->damage, "the symbol records", 0, "too many long names");
        VEC_SORT(&pdb->symbols, false);
        measure_symbols(pdb);
        once_end(&pdb->symbols_listed);
    }
    *count = pdb->symbols.count;
    return pdb->symbols.items;
}
