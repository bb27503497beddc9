/* A PDB's headers, its address translation, and the look-up of a module by address. */
#include "pdb/file.h"

#include "base/checksum.h"
#include "base/memory.h"
#include "base/valid_length.h"

#include <limits.h>
#include <safe-ctype.h>
#include <stdbool.h>
#include <stdlib.h>

enum { INFO_STREAM = 1, TYPE_STREAM, DBI_STREAM, ID_STREAM };
enum { FIRST_VERSION_WITH_GUID = 20000404, FEATURE_FASTLINK = 0x494e494d, MACHINE_CLR = 0xc0ee };
enum { DBI_HEADER_SIZE = 64 };
enum { VIRTUAL_SIZE = 8, VIRTUAL_ADDRESS = 12 }; /* in a section's header */

/* Slots in the list of optional streams. */
enum { OMAP_TO_LINKED = 3, OMAP_FROM_LINKED, SECTION_HEADERS, LINKED_SECTION_HEADERS = 10 };

bool pdb_has_magic(struct cursor start)
{
    return CURSOR_MATCH(&start, MSF_MAGIC);
}

/* A hash table gives the numbers of the streams that have names. */
static void take_named_streams(struct pdb *pdb, struct cursor *info)
{
    static const char wanted[] = "/names";
    struct cursor names = cursor_take(info, cursor_u32(info));
    uint32_t count = cursor_u32(info);
    cursor_u32(info);                                  /* the capacity */
    cursor_skip(info, 4 * (uint64_t)cursor_u32(info)); /* the slots that are in use */
    cursor_skip(info, 4 * (uint64_t)cursor_u32(info)); /* the deleted slots */
    for (; count > 0 && !info->failed; count--) {
        struct cursor name = cursor_part(names, cursor_u32(info), sizeof wanted);
        struct msf_stream *stream = msf_stream(&pdb->msf, cursor_u32(info));
        if (cursor_match(&name, wanted, sizeof wanted))
            pdb->names = stream;
    }
}

static enum pdb_kind read_info(struct pdb *pdb, struct pdb_header *header)
{
    struct cursor info = msf_read_all(msf_stream(&pdb->msf, INFO_STREAM));
    uint32_t version = cursor_u32(&info);
    if (!info.failed && version < FIRST_VERSION_WITH_GUID)
        return PDB_TOO_OLD;
    cursor_u32(&info); /* the time */
    header->age = cursor_u32(&info);
    header->guid = cursor_take(&info, PDB_GUID_SIZE).at;
    if (info.failed)
        return PDB_DAMAGED;
    pdb->names = &pdb->msf.absent;
    take_named_streams(pdb, &info);
    while (cursor_left(&info) > 0)
        if (cursor_u32(&info) == FEATURE_FASTLINK)
            return PDB_FASTLINK;
    return PDB_READABLE;
}

static struct cursor read_optional_stream(struct pdb *pdb, struct cursor list, unsigned slot)
{
    cursor_skip(&list, 2 * (uint64_t)slot);
    uint16_t number = cursor_u16(&list);
    return msf_read_all(msf_stream(&pdb->msf, list.failed ? UINT16_MAX : number));
}

/* Sections are numbered from 1. Returns 0 for a section that does not exist. */
static uint64_t section_field(const struct pdb *pdb, uint64_t number, unsigned field)
{
    if (number == 0)
        return 0;
    return cursor_peek(pdb->section_headers, (number - 1) * PE_SECTION_HEADER_SIZE + field, 4);
}

static bool read_sections(struct pdb *pdb, struct cursor list, struct pdb_header *header)
{
    pdb->omap_to_linked = read_optional_stream(pdb, list, OMAP_TO_LINKED);
    pdb->omap_from_linked = read_optional_stream(pdb, list, OMAP_FROM_LINKED);
    header->section_headers = read_optional_stream(pdb, list, SECTION_HEADERS);
    pdb->section_headers = read_optional_stream(pdb, list, LINKED_SECTION_HEADERS);
    if (pdb->omap_to_linked.failed || pdb->omap_from_linked.failed || pdb->section_headers.failed)
        return false;
    if (cursor_left(&pdb->section_headers) == 0 || cursor_left(&pdb->omap_to_linked) == 0)
        pdb->section_headers = header->section_headers;

    keyed_vec *sections = &pdb->sections_by_rva;
    size_t count = MIN(cursor_left(&pdb->section_headers) / PE_SECTION_HEADER_SIZE, UINT16_MAX);
    for (uint64_t number = 1; number <= count; number++)
        if (section_field(pdb, number, VIRTUAL_SIZE) > 0)
            VEC_PUSH(sections) =
                (struct keyed){section_field(pdb, number, VIRTUAL_ADDRESS), number};
    sort_keyed(sections->items, sections->count);
    return sections->count > 0;
}

/* The DBI stream's age is preferred. Tools that add streams to a PDB raise the age in the info
 * stream, which then no longer matches the program's. */
static enum pdb_kind read_dbi(struct pdb *pdb, struct pdb_header *header)
{
    struct msf_stream *stream = msf_stream(&pdb->msf, DBI_STREAM);
    if (stream->size == 0)
        return PDB_ONLY_TYPES;
    struct cursor dbi = msf_read(stream, 0, DBI_HEADER_SIZE);
    if (cursor_u32(&dbi) != UINT32_MAX)
        return dbi.failed ? PDB_DAMAGED : PDB_TOO_OLD;
    cursor_u32(&dbi); /* the version */
    uint32_t age = cursor_u32(&dbi);
    header->age = age ? age : header->age;
    /* A version number follows each of these. */
    pdb->globals = msf_stream(&pdb->msf, (uint16_t)cursor_u32(&dbi));
    pdb->publics = msf_stream(&pdb->msf, (uint16_t)cursor_u32(&dbi));
    pdb->records = msf_stream(&pdb->msf, (uint16_t)cursor_u32(&dbi));

    /* The rest gives the sizes of the stream's parts, of which the optional streams come last. */
    pdb->module_list_size = cursor_u32(&dbi);
    pdb->contributions_size = cursor_u32(&dbi);
    uint64_t list_offset =
        DBI_HEADER_SIZE + (uint64_t)pdb->module_list_size + pdb->contributions_size;
    for (int i = 0; i < 3; i++) /* the segments, the source files and the type servers */
        list_offset += cursor_u32(&dbi);
    cursor_u32(&dbi); /* the index of MFC's type server */
    uint32_t list_size = cursor_u32(&dbi);
    list_offset += cursor_u32(&dbi); /* the names for Edit and Continue */
    cursor_u16(&dbi);                /* flags */
    header->machine = cursor_u16(&dbi);
    if (header->machine == MACHINE_CLR)
        return PDB_MANAGED;
    return read_sections(pdb, msf_read(stream, list_offset, list_size), header) ? PDB_READABLE
                                                                                : PDB_DAMAGED;
}

struct pdb *pdb_open(struct cursor file, struct damage *damage, struct pdb_header *header)
{
    struct pdb *pdb = memory_zeroed(1, sizeof *pdb);
    pdb->damage = damage;
    pthread_mutex_init(&pdb->arena_lock, NULL);
    header->kind = msf_open(&pdb->msf, file) ? read_info(pdb, header) : PDB_DAMAGED;
    if (header->kind == PDB_READABLE)
        header->kind = read_dbi(pdb, header);
    if (header->kind != PDB_READABLE) {
        pdb_close(pdb);
        return NULL;
    }
    pdb->types.stream = msf_stream(&pdb->msf, TYPE_STREAM);
    pdb->ids.stream = msf_stream(&pdb->msf, ID_STREAM);
    return pdb;
}

void pdb_close(struct pdb *pdb)
{
    if (!pdb)
        return;
    arena_free(&pdb->arena);
    pthread_mutex_destroy(&pdb->arena_lock);
    VEC_FREE(&pdb->symbols);
    VEC_FREE(&pdb->sorted_contributions);
    VEC_FREE(&pdb->modules_by_name);
    VEC_FREE(&pdb->modules);
    VEC_FREE(&pdb->sections_by_rva);
    msf_close(&pdb->msf);
    free(pdb);
}

void *pdb_keep(struct pdb *pdb, const void *items, size_t count, size_t size)
{
    pthread_mutex_lock(&pdb->arena_lock);
    void *copy = arena_copy(&pdb->arena, items, count, size);
    pthread_mutex_unlock(&pdb->arena_lock);
    return copy;
}

const char *pdb_name_at(struct pdb *pdb, uint32_t offset)
{
    enum { HEADER_SIZE = 12, USUAL_LENGTH = 256 };
    uint64_t start = HEADER_SIZE + (uint64_t)offset, left = pdb->names->size - start;
    const char *name = cursor_string_at(msf_read(pdb->names, start, MIN(left, USUAL_LENGTH)), 0);
    return name ? name : cursor_string_at(msf_read(pdb->names, start, MIN(left, PATH_MAX)), 0);
}

/* An OMAP table has pairs of RVAs, `from` and `to`, sorted by `from`. Each pair moves the bytes up
 * to the next pair's `from`, or drops them if `to` is 0. */
static uint32_t follow_omap(struct cursor omap, uint32_t rva, uint64_t *valid_length)
{
    enum { PAIR_SIZE = 8 };
    size_t low = 0, high = cursor_left(&omap) / PAIR_SIZE;
    if (high == 0)
        return rva;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        uint64_t from = cursor_peek(omap, middle * PAIR_SIZE, 4);
        valid_length_stop_at(valid_length, rva, from);
        if (from <= rva)
            low = middle + 1;
        else
            high = middle;
    }
    struct cursor pair = cursor_part(omap, (uint64_t)(low - 1) * PAIR_SIZE, PAIR_SIZE);
    uint32_t from = cursor_u32(&pair), to = cursor_u32(&pair);
    return to ? to + (rva - from) : 0;
}

uint64_t pdb_address_of(const struct pdb *pdb, uint32_t rva, uint64_t *valid_length)
{
    const keyed_vec *sections = &pdb->sections_by_rva;
    uint32_t linked = follow_omap(pdb->omap_to_linked, rva, valid_length);
    if (linked == 0)
        return 0;
    size_t passed = search_keyed(sections->items, sections->count, (uint64_t)linked + 1);
    if (passed < sections->count)
        valid_length_stop_at(valid_length, linked, sections->items[passed].key);
    if (passed == 0)
        return 0;
    struct keyed section = sections->items[passed - 1];
    uint64_t offset = linked - section.key, size = section_field(pdb, section.value, VIRTUAL_SIZE);
    valid_length_stop_at(valid_length, offset, size);
    return offset < size ? make_address(section.value, offset) : 0;
}

uint32_t pdb_rva_of(const struct pdb *pdb, uint64_t address)
{
    uint32_t offset = (uint32_t)address;
    if (offset >= section_field(pdb, address >> 32, VIRTUAL_SIZE))
        return 0;
    uint32_t linked = (uint32_t)section_field(pdb, address >> 32, VIRTUAL_ADDRESS) + offset;
    return follow_omap(pdb->omap_from_linked, linked, &(uint64_t){1});
}

static bool list_modules(struct pdb *pdb, struct cursor list)
{
    enum { BEFORE_STREAM = 34, AFTER_SIZES = 16 };
    while (cursor_left(&list) > 0 && pdb->modules.count < UINT16_MAX) {
        cursor_skip(&list, BEFORE_STREAM);
        struct pdb_module module = {.stream = msf_stream(&pdb->msf, cursor_u16(&list))};
        module.symbols_size = cursor_u32(&list);
        module.old_lines_size = cursor_u32(&list);
        module.lines_size = cursor_u32(&list);
        cursor_skip(&list, AFTER_SIZES);
        module.name = cursor_string(&list);
        cursor_string(&list); /* its library's name */
        if (!list.failed)
            VEC_PUSH(&pdb->modules) = module;
        skip_padding(&list);
    }
    return !list.failed;
}

/* Leaves each stream to only the first module that names it. Otherwise a crafted file could have
 * one stream parsed again for every module. */
static void drop_shared_streams(struct pdb *pdb)
{
    bool *is_taken = memory_zeroed(pdb->msf.stream_count + 1, sizeof *is_taken);
    for (size_t i = 0; i < pdb->modules.count; i++) {
        struct msf_stream **stream = &pdb->modules.items[i].stream;
        if (*stream == &pdb->msf.absent)
            continue;
        size_t number = (size_t)(*stream - pdb->msf.streams);
        if (is_taken[number])
            *stream = &pdb->msf.absent;
        is_taken[number] = true;
    }
    free(is_taken);
}

static struct contribution_list find_contributions(struct msf_stream *dbi, uint64_t start,
                                                   uint32_t size)
{
    const uint32_t long_version = 0xeffe0000 + 20140516;
    size_t entry_size = cursor_peek(msf_read(dbi, start, 4), 0, 4) == long_version ? 32 : 28;
    return (struct contribution_list){dbi, start + 4, entry_size,
                                      size < 4 ? 0 : (size - 4) / entry_size};
}

size_t pdb_module_count(struct pdb *pdb)
{
    if (once_begin(&pdb->listed)) {
        struct msf_stream *dbi = msf_stream(&pdb->msf, DBI_STREAM);
        uint64_t list_end = DBI_HEADER_SIZE + (uint64_t)pdb->module_list_size;
        if (!list_modules(pdb, msf_read(dbi, DBI_HEADER_SIZE, pdb->module_list_size)))
            damage_report(pdb->damage, "the DBI stream", DBI_HEADER_SIZE, "bad list of modules");
        pdb->contributions = find_contributions(dbi, list_end, pdb->contributions_size);
        drop_shared_streams(pdb);
        once_end(&pdb->listed);
    }
    return pdb->modules.count;
}

static uint64_t hash_in_lower_case(const char *name)
{
    char lower[PATH_MAX];
    size_t length = 0;
    for (; length < sizeof lower && name[length]; length++)
        lower[length] = (char)TOLOWER(name[length]);
    return checksum_crc64(lower, length);
}

struct pdb_module *pdb_find_module(struct pdb *pdb, const char *name, size_t rank)
{
    keyed_vec *named = &pdb->modules_by_name;
    if (once_begin(&pdb->named)) {
        for (size_t i = 0; i < pdb_module_count(pdb); i++)
            VEC_PUSH(named) = (struct keyed){hash_in_lower_case(pdb->modules.items[i].name), i};
        sort_keyed(named->items, named->count);
        once_end(&pdb->named);
    }
    uint64_t hash = hash_in_lower_case(name);
    size_t found = search_keyed(named->items, named->count, hash) + rank;
    return found < named->count && named->items[found].key == hash
               ? &pdb->modules.items[named->items[found].value]
               : NULL;
}

static struct contribution contribution_at(struct pdb *pdb, size_t index)
{
    const struct contribution_list *list = &pdb->contributions;
    struct cursor entry =
        msf_read(list->stream, list->start + (uint64_t)index * list->entry_size, list->entry_size);
    uint64_t start = make_address(cursor_peek(entry, 0, 2), cursor_peek(entry, 4, 4));
    uint64_t size = cursor_peek(entry, 8, 4), module = cursor_peek(entry, 16, 2);
    return (struct contribution){start, start + (size <= INT32_MAX ? size : 0),
                                 module < pdb->modules.count ? &pdb->modules.items[module] : NULL};
}

static struct contribution search_in_place(struct pdb *pdb, uint64_t address,
                                           uint64_t *valid_length)
{
    struct contribution found = {0};
    for (size_t low = 0, high = pdb->contributions.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        struct contribution probe = contribution_at(pdb, middle);
        valid_length_stop_at(valid_length, address, probe.start);
        if (probe.start <= address) {
            found = probe;
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return found;
}

static struct contribution search_sorted(struct pdb *pdb, uint64_t address, uint64_t *valid_length)
{
    keyed_vec *sorted = &pdb->sorted_contributions;
    if (once_begin(&pdb->sorted)) {
        for (size_t i = 0; i < pdb->contributions.count; i++) {
            struct contribution contribution = contribution_at(pdb, i);
            if (contribution.start < contribution.end)
                VEC_PUSH(sorted) = (struct keyed){contribution.start, i};
        }
        sort_keyed(sorted->items, sorted->count);
        once_end(&pdb->sorted);
    }
    size_t passed = search_keyed(sorted->items, sorted->count, address + 1);
    if (passed < sorted->count)
        valid_length_stop_at(valid_length, address, sorted->items[passed].key);
    return passed ? contribution_at(pdb, (size_t)sorted->items[passed - 1].value)
                  : (struct contribution){0};
}

/* Most linkers sort the list, so it is searched in place. Only a miss makes us sort a copy. */
struct contribution pdb_find_contribution(struct pdb *pdb, uint64_t address, uint64_t *valid_length)
{
    pdb_module_count(pdb);
    /* A PDB of only public symbols may list no contributions. Then each section counts as one. */
    uint64_t section = address >> 32;
    if (pdb->contributions.count == 0)
        return (struct contribution){
            make_address(section, 0),
            make_address(section, section_field(pdb, section, VIRTUAL_SIZE)), NULL};
    struct contribution found = search_in_place(pdb, address, valid_length);
    if (address >= found.end)
        found = search_sorted(pdb, address, valid_length);
    valid_length_stop_at(valid_length, address, found.end);
    return address < found.end ? found : (struct contribution){0};
}
