#include "object/object.h"

#include "base/c_string.h"
#include "base/memory.h"
#include "base/sort.h"
#include "compress/inflater.h"
#include "compress/unpack.h"
#include "object/elf.h"
#include "object/pe.h"
#include "object/saved_object.h"
#include "object/segments.h"

#include <elf.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>

/* The DWARF of discarded code has addresses near 0, so the layout starts above those. */
enum { LAYOUT_START = 1 << 24, SMALL_LAYOUT_START = 16 };

/* Each range in an overlay is compared with all of them. Any more count as ordinary sections. */
enum { OVERLAY_LIMIT = 1024 };

/* BFD reads from our image, so it needs no descriptor and sees unpacked files like any other. */
static void *open_image(bfd *file, void *object)
{
    (void)file;
    return object;
}

static file_ptr read_image(bfd *file, void *stream, void *buffer, file_ptr size, file_ptr offset)
{
    (void)file;
    const struct object *object = stream;
    const struct image *image = &object->image;
    libbfd_silence(object->libbfd);
    if (offset < 0 || size <= 0 || (uint64_t)offset >= image->size)
        return 0;
    size_t length = (size_t)MIN((uint64_t)size, image->size - (uint64_t)offset);
    memcpy(buffer, image->data + offset, length);
    if (object->hides_machine_sections)
        elf_hide_machine_sections(object, buffer, (uint64_t)offset, length);
    return (file_ptr)length;
}

static int stat_image(bfd *file, void *stream, struct stat *status)
{
    (void)file;
    const struct object *object = stream;
    *status = (struct stat){.st_mode = S_IFREG, .st_size = (off_t)object->image.size};
    return 0;
}

static bfd *open_bfd(struct object *object)
{
    return object->libbfd->bfd_openr_iovec(object->path, object->target, open_image, object,
                                           read_image, NULL, stat_image);
}

static bool check_ordinary_file(const char *path, struct error *error)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return errno == ENOENT
                   ? error_set(error, ERROR_NO_FILE, "'%s': No such file", path)
                   : error_set(error, ERROR_NO_FILE, "Warning: could not locate '%s'.  reason: %s",
                               path, strerror(errno));
    if (S_ISDIR(status.st_mode))
        return error_set(error, ERROR_BAD_FILE, "Warning: '%s' is a directory", path);
    if (!S_ISREG(status.st_mode))
        return error_set(error, ERROR_BAD_FILE, "Warning: '%s' is not an ordinary file", path);
    return status.st_size > 0 ||
           error_set(error, ERROR_EMPTY_FILE, "'%s': the file is empty", path);
}

static bool load_image(struct object *object, struct error *error)
{
    int failure = image_map(&object->image, object->path);
    if (failure)
        return error_set(error, ERROR_BAD_FILE, "%s: %s", object->path, strerror(failure));

    struct image unpacked = object->image;
    enum unpack_result result = image_unpack(&unpacked, object->image.data, object->image.size);
    if (result == UNPACK_TOO_LARGE)
        return error_set(error, ERROR_BAD_FILE, "%s: unpacks to more than the limit of 4 GiB",
                         object->path);
    if (result == UNPACK_DONE) {
        image_close(&object->image);
        object->image = unpacked;
    }
    return true; /* BFD will not recognise what failed to unpack. */
}

/* libbfd refuses an ELF file for one section of a machine's own type that it does not know, such as
 * build attributes. We need no such section, so it may as well pass for plain data. */
static bool recognise_without_machine_sections(struct object *object)
{
    const struct image *image = &object->image;
    if (image->size < EI_NIDENT || memcmp(image->data, ELFMAG, SELFMAG) != 0)
        return false;
    object->big_endian = image->data[EI_DATA] == ELFDATA2MSB;
    object->layout.address_mask = image->data[EI_CLASS] == ELFCLASS32 ? UINT32_MAX : UINT64_MAX;
    object->hides_machine_sections = true;
    return object->libbfd->bfd_check_format(object->bfd, bfd_object);
}

static bool recognise_format(struct object *object, struct error *error)
{
    bool names_a_target = object->target || getenv("GNUTARGET");
    const struct libbfd *libbfd = !names_a_target && elf_is_native(&object->image)
                                      ? libbfd_native()
                                      : libbfd_widest(object->damage.log);
    if (!libbfd)
        return error_set(error, ERROR_BAD_FILE,
                         "libbfd has changed since this program was built; rebuild it");
    char **candidates = NULL;
    object->libbfd = libbfd;
    object->bfd = open_bfd(object);
    if (object->bfd && libbfd->bfd_check_format_matches(object->bfd, bfd_object, &candidates))
        return true;

    libbfd_check_memory(libbfd);
    bfd_error_type failure = libbfd->bfd_get_error();
    if (failure == bfd_error_file_not_recognized && object->bfd &&
        recognise_without_machine_sections(object))
        return true;
    bool is_archive = object->bfd && libbfd->bfd_check_format(object->bfd, bfd_archive);
    error_set(error, ERROR_BAD_FILE, "%s: %s", object->path,
              is_archive ? "cannot get addresses from archive" : libbfd->bfd_errmsg(failure));
    if (!is_archive)
        error_append(error, "%s", libbfd_format_hint(failure));
    if (failure == bfd_error_file_ambiguously_recognized) {
        error_append(error, "; matching formats:");
        for (char **name = candidates; name && *name; name++)
            error_append(error, " %s", *name);
        free(candidates);
    }
    return false;
}

/* True if the file has DWARF and nothing to relocate it with, so that it uses the addresses in the
 * section headers. */
static bool has_fixed_dwarf(const bfd *file)
{
    bool has_dwarf = false;
    for (const asection *section = file->sections; section; section = section->next) {
        if (!strstr(section->name, "debug_"))
            continue;
        if (section->flags & SEC_RELOC || starts_with(section->name, ".rel") ||
            starts_with(section->name, ".crel"))
            return false;
        has_dwarf |= strcmp(section->name, ".debug_info") == 0;
    }
    return has_dwarf;
}

static void describe_file(struct object *object)
{
    bfd *file = object->bfd;
    object->layout.is_elf = bfd_get_flavour(file) == bfd_target_elf_flavour;
    object->layout.is_coff = bfd_get_flavour(file) == bfd_target_coff_flavour;
    object->layout.is_relocatable = !(bfd_get_file_flags(file) & (EXEC_P | DYNAMIC));
    object->dwarf_is_relocated = object->layout.is_relocatable && !has_fixed_dwarf(file);
    object->is_position_independent = object->layout.is_elf && bfd_get_file_flags(file) & DYNAMIC;
    object->big_endian = bfd_big_endian(file);
    object->leading_char = bfd_get_symbol_leading_char(file);
    object->layout.address_mask =
        object->libbfd->bfd_get_arch_size(file) == 32 ? UINT32_MAX : UINT64_MAX;
    if (object->layout.is_elf) {
        object->layout.elf_machine = elf_read_machine(object);
        object->layout.elf_flags = elf_read_flags(object);
        object->machine = machine_from_elf(object->layout.elf_machine, object->layout.elf_flags,
                                           object->image.data[EI_OSABI]);
        object->layout.has_fixed_address = !(bfd_get_file_flags(file) & DYNAMIC);
    }
    object->linked_by_gold =
        object->libbfd->bfd_get_section_by_name(file, ".note.gnu.gold-version") != NULL;
    if (file->build_id) {
        object->layout.build_id = file->build_id->data;
        object->layout.build_id_size = (size_t)file->build_id->size;
    }
}

/* Some firmware toolchains leave out the execute flag. */
static bool holds_code(const asection *section)
{
    return section->flags & SEC_CODE || strcmp(section->name, ".text") == 0 ||
           starts_with(section->name, ".text.");
}

/* libbfd gives a PE section the size of its bytes in the file, and a debug file may keep none. */
static uint64_t section_size(const struct object *object, const asection *section)
{
    if (section->size == 0 && object->layout.is_coff && (section->flags & SEC_ALLOC))
        return pe_virtual_size(&object->image, (unsigned)section->target_index);
    return section->size;
}

static void describe_sections(struct object *object)
{
    object->layout.section_count = bfd_count_sections(object->bfd);
    object->layout.sections =
        arena_alloc(&object->arena, object->layout.section_count, sizeof(struct section));
    object->bfd_sections =
        arena_alloc(&object->arena, object->layout.section_count, sizeof(asection *));
    uint64_t linear = object->machine->has_short_addresses ? SMALL_LAYOUT_START : LAYOUT_START;

    asection *source = object->bfd->sections;
    for (uint32_t index = 0; index < object->layout.section_count; index++, source = source->next) {
        struct section *section = &object->layout.sections[index];
        *section = (struct section){
            .name = source->name,
            .address = source->vma & object->layout.address_mask, /* BFD sign-extends on MIPS. */
            .size = section_size(object, source),
            .linear = linear,
            .is_allocated = source->flags & SEC_ALLOC,
            .is_code = holds_code(source),
            .is_writable = !(source->flags & SEC_READONLY),
        };
        object->bfd_sections[index] = source;
        bfd_set_section_userdata(source, section);
        /* The gap keeps a symbol at a section's end out of the next one. */
        if (section->is_allocated)
            linear += section->size + 1;
    }
}

/* `starts` has the address and the index of each section, in order of address. */
static void find_overlays(struct object *object, const keyed_vec *starts)
{
    uint64_t reach = 0;
    for (size_t i = 0; i < starts->count && object->overlays.count < OVERLAY_LIMIT; i++) {
        struct section *section = &object->layout.sections[starts->items[i].value];
        uint64_t end = section->address + section->size;
        section->is_overlay =
            section->address < reach || (i + 1 < starts->count && starts->items[i + 1].key < end);
        if (section->is_overlay)
            VEC_PUSH(&object->overlays) = section;
        reach = MAX(reach, end);
    }
}

static void map_sections(struct object *object)
{
    struct span_builder spans = {0};
    keyed_vec starts = {0};
    for (uint32_t index = 0; index < object->layout.section_count; index++) {
        const struct section *section = &object->layout.sections[index];
        /* .tbss takes no room, so it seems to overlap what follows it. */
        if (!section->is_allocated || section->size == 0 ||
            object->bfd_sections[index]->flags & SEC_THREAD_LOCAL)
            continue;
        uint64_t start = object_dwarf_address(object, section);
        span_builder_add(&spans, start, start + section->size, !section->is_code, index);
        VEC_PUSH(&starts) = (struct keyed){start, index};
    }
    object->code_map = span_builder_finish(&spans, &object->arena);
    if (!object->dwarf_is_relocated) {
        sort_keyed(starts.items, starts.count);
        find_overlays(object, &starts);
    }
    VEC_FREE(&starts);
    span_builder_free(&spans);
}

static bool find_load_base(const struct object *object, uint64_t *base)
{
    const struct layout *layout = &object->layout;
    if (layout->is_relocatable)
        return false;
    if (layout->is_coff && pe_image_base(&object->image, base))
        return true;
    /* The first segment need not be the lowest: an x86-64 kernel has a later one at address 0. */
    uint64_t end;
    bool found = layout->is_elf ? layout->segment_count > 0 : layout_extent(layout, base, &end);
    if (found && layout->is_elf)
        *base = layout->segments[0].address;
    *base &= -(uint64_t)SMALLEST_PAGE_SIZE;
    return found;
}

static struct object *create_object(const char *path, const char *target,
                                    const struct log_sink *log)
{
    struct object *object = memory_zeroed(1, sizeof *object);
    object->path = arena_copy_string(&object->arena, path);
    object->target = target;
    object->machine = &machine_unknown;
    damage_init(&object->damage, object->path, log);
    return object;
}

static bool read_headers(struct object *object, struct error *error)
{
    if (index_has_magic(object->image.data, object->image.size))
        return object_restore_facts(object, error);
    if (!recognise_format(object, error))
        return false;
    describe_file(object);
    describe_sections(object);
    map_sections(object);

    segments_describe(object);
    object->layout.has_load_base = find_load_base(object, &object->layout.load_base);
    return true;
}

static struct object *finish_opening(struct object *object, bool has_image, struct error *error)
{
    if (has_image && read_headers(object, error))
        return object;
    object_close(object);
    return NULL;
}

struct object *object_open(const char *path, const char *target, const struct log_sink *log,
                           struct error *error)
{
    if (!check_ordinary_file(path, error))
        return NULL;
    struct object *object = create_object(path, target, log);
    return finish_opening(object, load_image(object, error), error);
}

struct object *object_open_packed(const struct object *outer, const uint8_t *data, size_t size)
{
    struct object *object = create_object(outer->path, NULL, outer->damage.log);
    struct error ignored;
    return finish_opening(object, image_unpack(&object->image, data, size) == UNPACK_DONE,
                          &ignored);
}

void object_close(struct object *object)
{
    if (!object)
        return;
    for (size_t i = 0; i < object->inflaters.count; i++)
        inflater_close(object->inflaters.items[i]);
    VEC_FREE(&object->inflaters);
    VEC_FREE(&object->overlays);
    if (object->bfd)
        object->libbfd->bfd_close(object->bfd);
    if (object->index)
        index_file_close(object->index);
    free(object->bfd_symbols);
    free(object->parts);
    image_close(&object->image);
    arena_free(&object->arena);
    free(object);
}

bfd *object_reopen_bfd(struct object *object)
{
    if (object->index)
        return NULL;
    bfd *file = open_bfd(object);
    if (file) {
        file->flags |= BFD_DECOMPRESS;
        if (object->libbfd->bfd_check_format(file, bfd_object))
            return file;
        object->libbfd->bfd_close(file);
    }
    libbfd_check_memory(object->libbfd);
    return NULL;
}

void object_load_bfd_symbols(struct object *object)
{
    if (object->bfd_symbols || object->index)
        return;
    long count;
    object->bfd_symbols = libbfd_read_symbols(object->libbfd, object->bfd, &count);
    object->bfd_symbol_count = (size_t)MAX(count, 0);
    if (count < 0)
        damage_report(&object->damage, ".symtab", 0, "bad symbol table");
}

const struct section *object_match_section(const struct object *object, const struct object *other,
                                           const struct section *section)
{
    /* Names need not be unique, but stripping rarely changes the order. */
    const struct layout *layout = &object->layout;
    size_t index = object_section_index(other, section);
    if (index < layout->section_count && strcmp(layout->sections[index].name, section->name) == 0)
        return &layout->sections[index];
    if (object->index)
        return layout_find_section(layout, section->name);
    const asection *named = object->libbfd->bfd_get_section_by_name(object->bfd, section->name);
    return named ? bfd_section_userdata(named) : NULL;
}

void object_share_layout(const struct object *object, struct object *debug_file)
{
    for (size_t i = 0; i < debug_file->layout.section_count; i++) {
        struct section *section = &debug_file->layout.sections[i];
        const struct section *original = object_match_section(object, debug_file, section);
        section->linear = original ? original->linear : 0;
    }
}
