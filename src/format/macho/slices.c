#include "format/macho/slices.h"

#include "base/arena.h"
#include "base/checksum.h"
#include "base/compiler.h"
#include "base/cursor.h"
#include "base/image.h"
#include "base/layout.h"
#include "base/problem.h"
#include "base/sort.h"
#include "base/vec.h"
#include "format/format.h"
#include "format/macho/headers.h"
#include "format/object.h"

#include <ar.h>
#include <limits.h>
#include <safe-ctype.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <strings.h>
#include <sys/param.h>

#define FAT_MAGIC 0xcafebabe
#define FAT_MAGIC_64 0xcafebabf

/* A Java class has the same magic as a universal file. In place of the count of slices it has its
 * version, which is 45 or more, so this limit tells the two apart. */
enum { SLICE_LIMIT = 32 };

enum { CPU_X86 = 7, CPU_ARM = 12, CPU_PPC = 18, ABI_64 = 1 << 24, ABI_64_32 = 2 << 24 };
enum { SUBTYPE_MASK = 0xffffff, ANY_SUBTYPE = -1 };

/* The first matching row gives the name. */
static const struct {
    const char *name;
    uint32_t cpu_type;
    int32_t subtype;
} architectures[] = {
    {"x86_64h", CPU_X86 | ABI_64, 8},
    {"x86_64", CPU_X86 | ABI_64, ANY_SUBTYPE},
    {"i386", CPU_X86, ANY_SUBTYPE},
    {"arm64e", CPU_ARM | ABI_64, 2},
    {"arm64", CPU_ARM | ABI_64, ANY_SUBTYPE},
    {"arm64_32", CPU_ARM | ABI_64_32, ANY_SUBTYPE},
    {"armv6", CPU_ARM, 6},
    {"armv7", CPU_ARM, 9},
    {"armv7s", CPU_ARM, 11},
    {"armv7k", CPU_ARM, 12},
    {"arm", CPU_ARM, ANY_SUBTYPE},
    {"ppc", CPU_PPC, ANY_SUBTYPE},
    {"ppc64", CPU_PPC | ABI_64, ANY_SUBTYPE},
};

bool object_is_architecture(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(architectures); i++)
        if (strcasecmp(name, architectures[i].name) == 0)
            return true;
    return false;
}

static const char *architecture_name(uint32_t cpu_type, uint32_t subtype)
{
    for (size_t i = 0; i < COUNT_OF(architectures); i++)
        if (architectures[i].cpu_type == cpu_type &&
            (architectures[i].subtype == ANY_SUBTYPE ||
             architectures[i].subtype == (int32_t)(subtype & SUBTYPE_MASK)))
            return architectures[i].name;
    return "unknown";
}

struct slices {
    bool is_universal;
    size_t count;
    struct slice {
        const char *architecture;
        struct cursor bytes;
    } items[SLICE_LIMIT];
};

/* A file that is not universal is listed as one slice, which has an architecture only if it is
 * Mach-O. */
static struct slices list_slices(struct cursor bytes)
{
    struct cursor table = bytes;
    table.big_endian = true;
    uint32_t magic = cursor_u32(&table), count = cursor_u32(&table);
    if ((magic != FAT_MAGIC && magic != FAT_MAGIC_64) || count == 0 || count > SLICE_LIMIT) {
        struct macho_header header;
        const char *architecture = macho_read_header(bytes, &header)
                                       ? architecture_name(header.cpu_type, header.cpu_subtype)
                                       : NULL;
        return (struct slices){.count = 1, .items = {{architecture, bytes}}};
    }
    unsigned word_size = magic == FAT_MAGIC_64 ? 8 : 4;
    struct slices slices = {.is_universal = true, .count = count};
    for (size_t i = 0; i < count; i++) {
        uint32_t cpu_type = cursor_u32(&table), subtype = cursor_u32(&table);
        uint64_t offset = cursor_uint(&table, word_size), size = cursor_uint(&table, word_size);
        cursor_skip(&table, word_size); /* the alignment */
        slices.items[i] =
            (struct slice){architecture_name(cpu_type, subtype), cursor_part(bytes, offset, size)};
    }
    return slices;
}

bool macho_has_magic(struct cursor start)
{
    struct slices slices = list_slices(start);
    return slices.items[0].architecture || CURSOR_MATCH(&start, ARMAG);
}

static const char *build_id_of(struct cursor bytes, struct arena *arena)
{
    struct macho_header header;
    if (!macho_read_header(bytes, &header))
        return NULL;
    struct cursor uuid = macho_find_uuid(&header);
    return build_id_text(uuid.at, cursor_left(&uuid), arena);
}

const char *macho_peek_build_id(const struct image *image, struct arena *arena)
{
    struct slices slices = list_slices(image_cursor(image));
    const char *all = NULL;
    for (size_t i = 0; i < slices.count; i++) {
        const char *id = build_id_of(slices.items[i].bytes, arena);
        if (id)
            all = all ? arena_printf(arena, "%s %s", all, id) : id;
    }
    return all;
}

/* Returns NULL if the choice fits no slice, or leaves several. If no slice has the build ID, it
 * returns the first, so that the caller can report the mismatch. */
static const struct slice *choose_slice(const struct slices *slices,
                                        const struct object_choice *choice, struct arena *arena)
{
    const char *architecture = choice->architecture;
    if (!architecture && !choice->build_id && slices->count > 1)
        architecture = choice->default_architecture;
    for (const struct slice *slice = slices->items; slice < slices->items + slices->count;
         slice++) {
        const char *wanted = architecture ? architecture : choice->build_id;
        const char *own = architecture ? slice->architecture : build_id_of(slice->bytes, arena);
        if (wanted && own && strcasecmp(own, wanted) == 0)
            return slice;
    }
    bool takes_any = slices->count == 1 || choice->build_id || choice->takes_any_slice;
    return !architecture && takes_any ? slices->items : NULL;
}

static bool refuse_slices(const struct slices *slices, const struct object_choice *choice,
                          struct object *object, struct error *error)
{
    const char *names = slices->items[0].architecture;
    for (size_t i = 1; i < slices->count; i++)
        names = arena_printf(&object->arena, "%s%s%s", names,
                             i + 1 < slices->count ? ", " : " and ", slices->items[i].architecture);
    return error_set(error, PROBLEM_NO_SUCH_SLICE, .subject = object->path, .detail = names,
                     .other = choice->architecture ? choice->architecture
                                                   : choice->default_architecture);
}

static uint64_t decimal_at(const char *field, size_t size)
{
    uint64_t value = 0;
    for (size_t i = 0; i < size && ISDIGIT(field[i]); i++)
        value = 10 * value + (uint64_t)(field[i] - '0');
    return value;
}

/* Returns a hash of a member's name. BSD puts a long name at the start of the contents, which are
 * advanced past it. GNU puts it in the member "//". */
static uint64_t take_member_name(const struct ar_hdr *header, struct cursor *contents,
                                 struct cursor long_names)
{
    const char *field = header->ar_name;
    struct cursor name = cursor_make((const uint8_t *)field, sizeof header->ar_name, 0, false);
    if (memcmp(field, "#1/", 3) == 0) {
        name = cursor_take(contents, decimal_at(field + 3, sizeof header->ar_name - 3));
    } else if (field[0] == '/' && ISDIGIT(field[1])) {
        name = long_names;
        cursor_skip(&name, decimal_at(field + 1, sizeof header->ar_name - 1));
    }
    size_t length = 0;
    while (length < MIN(cursor_left(&name), PATH_MAX) && name.at[length] && name.at[length] != '\n')
        length++;
    while (length > 0 && strchr("/ ", name.at[length - 1]))
        length--;
    return checksum_crc64(name.at, length);
}

/* `bytes` starts at the archive's first header. */
static void list_members(struct archive *archive, struct cursor bytes)
{
    archive->listed = bytes.at;
    archive->members.count = 0;
    struct cursor long_names = cursor_take(&bytes, 0);
    while (cursor_left(&bytes) >= sizeof(struct ar_hdr)) {
        const struct ar_hdr *header = (const void *)cursor_take(&bytes, sizeof *header).at;
        uint64_t size = decimal_at(header->ar_size, sizeof header->ar_size);
        struct cursor contents = cursor_take(&bytes, size);
        cursor_skip(&bytes, size % 2);
        if (memcmp(header->ar_name, "// ", 3) == 0)
            long_names = contents;
        uint64_t hash = take_member_name(header, &contents, long_names);
        VEC_PUSH(&archive->members) =
            (struct archive_member){hash, cursor_part(contents, 0, cursor_left(&contents)),
                                    (int64_t)decimal_at(header->ar_date, sizeof header->ar_date)};
    }
    VEC_SORT(&archive->members, false);
}

/* Narrows an archive's bytes, from its first header on, to the member's. */
static bool find_member(struct object *object, const struct object_choice *choice,
                        struct cursor *bytes)
{
    struct archive *archive = object->archive;
    if (archive->listed != bytes->at)
        list_members(archive, *bytes);
    const struct archive_member *members = archive->members.items;
    size_t count = archive->members.count;
    uint64_t hash = checksum_crc64(choice->member, strlen(choice->member));
    size_t found = choice->namesake_rank +
                   (hash ? count_records_up_to(members, count, sizeof *members, hash - 1) : 0);
    if (found >= count || members[found].name_hash != hash)
        return false;
    *bytes = members[found].contents;
    object->modified = members[found].modified;
    return true;
}

bool macho_choose(struct object *object, const struct object_choice *choice, struct cursor *bytes,
                  struct error *error)
{
    struct slices slices = list_slices(*bytes);
    const struct slice *slice = choose_slice(&slices, choice, &object->arena);
    if (!slice)
        return refuse_slices(&slices, choice, object, error);
    *bytes = slice->bytes;
    object->architecture = slice->architecture;
    object->is_slice = slices.is_universal;
    bool is_archive = CURSOR_MATCH(bytes, ARMAG);
    if (!choice->member)
        return !is_archive || error_set(error, PROBLEM_ARCHIVE, .subject = object->path);
    return (is_archive && find_member(object, choice, bytes)) ||
           error_set(error, PROBLEM_NO_SUCH_MEMBER, .subject = object->path,
                     .other = choice->member);
}
