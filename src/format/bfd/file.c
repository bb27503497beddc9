#include "format/bfd/file.h"

#include "base/arena.h"
#include "base/bytes.h"
#include "base/c_string.h"
#include "base/image.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/vec.h"
#include "compress/inflater.h"
#include "format/format.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>

/* libbfd reads from our image, so it needs no descriptor and sees unpacked files like any other. */
static void *open_image(bfd *handle, void *file)
{
    (void)handle;
    return file;
}

static file_ptr read_image(bfd *handle, void *stream, void *buffer, file_ptr size, file_ptr offset)
{
    (void)handle;
    const struct bfd_file *file = stream;
    const struct image *image = &file->object->image;
    libbfd_silence(file->libbfd);
    if (offset < 0 || size <= 0 || (uint64_t)offset >= image->size)
        return 0;
    size_t length = (size_t)MIN((uint64_t)size, image->size - (uint64_t)offset);
    memcpy(buffer, image->data + offset, length);
    if (file->patch)
        file->patch(file, buffer, (uint64_t)offset, length);
    return (file_ptr)length;
}

static int stat_image(bfd *handle, void *stream, struct stat *status)
{
    (void)handle;
    const struct bfd_file *file = stream;
    *status = (struct stat){.st_mode = S_IFREG, .st_size = (off_t)file->object->image.size};
    return 0;
}

static bfd *open_bfd(struct bfd_file *file)
{
    return file->libbfd->bfd_openr_iovec(file->object->path, file->target, open_image, file,
                                         read_image, NULL, stat_image);
}

struct bfd_file *bfd_file_of(const struct object *object)
{
    return object->is_open_in_libbfd ? object->state : NULL;
}

struct bfd_file *bfd_file_create(struct object *object, const char *target, size_t size)
{
    struct bfd_file *file = object->state = arena_alloc(&object->arena, 1, size);
    file->object = object;
    object->is_open_in_libbfd = true;
    file->target = target;
    return file;
}

/* Sets the error and returns false. It frees `candidates`, which libbfd gives if several formats
 * match. */
static bool report_failure(const struct bfd_file *file, bfd_error_type failure, char **candidates,
                           struct error *error)
{
    byte_vec names = {0};
    if (failure == bfd_error_file_ambiguously_recognized) {
        for (char **name = candidates; name && *name; name++) {
            VEC_PUSH(&names) = ' ';
            bytes_put(&names, *name, strlen(*name));
        }
        free(candidates);
    }
    VEC_PUSH(&names) = '\0';

    enum problem_code code =
        libbfd_may_lack_format(failure) ? PROBLEM_NOT_IN_STATIC_BUILD : PROBLEM_NOT_RECOGNISED;
    if (file->bfd && file->libbfd->bfd_check_format(file->bfd, bfd_archive))
        code = PROBLEM_ARCHIVE;
    const char *kind = describe_foreign_file(image_cursor(&file->object->image));
    if (kind && failure == bfd_error_file_not_recognized)
        error_set(error, PROBLEM_FOREIGN_FORMAT, .subject = file->object->path, .detail = kind);
    else
        error_set(error, code, .subject = file->object->path, .other = (const char *)names.items,
                  .detail = file->libbfd->bfd_errmsg(failure));
    VEC_FREE(&names);
    return false;
}

bool bfd_file_recognise(struct bfd_file *file, bool is_native, bfd_patcher *patch,
                        struct error *error)
{
    const struct object *object = file->object;
    bool names_a_target = file->target || getenv("GNUTARGET");
    const struct libbfd *libbfd = file->libbfd =
        is_native && !names_a_target ? libbfd_native() : libbfd_widest(object->damage.log);
    if (!libbfd)
        return error_set(error, PROBLEM_LIBBFD_CHANGED);

    char **candidates = NULL;
    file->bfd = open_bfd(file);
    if (file->bfd && libbfd->bfd_check_format_matches(file->bfd, bfd_object, &candidates))
        return true;
    libbfd_check_memory(libbfd);
    bfd_error_type failure = libbfd->bfd_get_error();
    if (failure == bfd_error_file_not_recognized && file->bfd && patch) {
        file->patch = patch;
        if (libbfd->bfd_check_format(file->bfd, bfd_object))
            return true;
    }
    return report_failure(file, failure, candidates, error);
}

/* True if the file has DWARF and no relocations for it, so that the DWARF uses the addresses in the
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

/* Some firmware toolchains leave out the execute flag. */
static bool holds_code(const asection *section)
{
    return section->flags & SEC_CODE || strcmp(section->name, ".text") == 0 ||
           starts_with(section->name, ".text.");
}

static void describe_sections(struct bfd_file *file)
{
    struct layout *layout = &file->object->layout;
    struct arena *arena = &file->object->arena;
    layout->section_count = bfd_count_sections(file->bfd);
    layout->sections = arena_alloc(arena, layout->section_count, sizeof(struct section));
    file->sections = arena_alloc(arena, layout->section_count, sizeof(asection *));

    asection *source = file->bfd->sections;
    for (size_t i = 0; i < layout->section_count; i++, source = source->next) {
        layout->sections[i] = (struct section){
            .name = source->name,
            .address = source->vma & layout->address_mask, /* BFD sign-extends on MIPS. */
            .size = source->size,
            .is_allocated = source->flags & SEC_ALLOC,
            .is_code = holds_code(source),
            .is_writable = !(source->flags & SEC_READONLY),
            .is_thread_local = source->flags & SEC_THREAD_LOCAL,
        };
        file->sections[i] = source;
        bfd_set_section_userdata(source, &layout->sections[i]);
    }
}

void bfd_file_describe(struct bfd_file *file)
{
    struct object *object = file->object;
    struct layout *layout = &object->layout;
    layout->is_relocatable = !(bfd_get_file_flags(file->bfd) & (EXEC_P | DYNAMIC));
    layout->address_mask =
        file->libbfd->bfd_get_arch_size(file->bfd) == 32 ? UINT32_MAX : UINT64_MAX;
    if (file->bfd->build_id) {
        layout->build_id = file->bfd->build_id->data;
        layout->build_id_size = (size_t)file->bfd->build_id->size;
    }
    object->dwarf_is_relocated = layout->is_relocatable && !has_fixed_dwarf(file->bfd);
    object->big_endian = bfd_big_endian(file->bfd);
    object->leading_char = bfd_get_symbol_leading_char(file->bfd);
    describe_sections(file);
}

bfd *bfd_file_reopen(struct bfd_file *file)
{
    const struct object *object = file->object;
    /* libbfd opens an unknown machine's ELF file, but then reads it without relocating. */
    if (file->relocate && object->dwarf_is_relocated &&
        file->libbfd->bfd_get_arch(file->bfd) == bfd_arch_unknown) {
        log_warning(object->damage.log, PROBLEM_LIBBFD_CANNOT_RELOCATE, .subject = object->path,
                    .number = file->machine_number);
        return NULL;
    }
    bfd *copy = open_bfd(file);
    if (copy) {
        copy->flags |= BFD_DECOMPRESS;
        if (file->libbfd->bfd_check_format(copy, bfd_object))
            return copy;
        file->libbfd->bfd_close(copy);
    }
    libbfd_check_memory(file->libbfd);
    return NULL;
}

void bfd_file_close(struct object *object)
{
    struct bfd_file *file = bfd_file_of(object);
    for (size_t i = 0; i < file->inflaters.count; i++)
        inflater_close(file->inflaters.items[i]);
    VEC_FREE(&file->inflaters);
    if (file->bfd)
        file->libbfd->bfd_close(file->bfd);
    free(file->symbols);
    free(file->parts);
    object->is_open_in_libbfd = false;
}

const struct section *bfd_file_find_section(const struct object *object, const char *name)
{
    const struct bfd_file *file = bfd_file_of(object);
    const asection *section = file->libbfd->bfd_get_section_by_name(file->bfd, name);
    return section ? bfd_section_userdata(section) : NULL;
}

void bfd_file_load_symbols(struct bfd_file *file)
{
    if (file->symbols)
        return;
    long count;
    file->symbols = libbfd_read_symbols(file->libbfd, file->bfd, &count);
    file->symbol_count = (size_t)MAX(count, 0);
    if (count < 0)
        damage_report(&file->object->damage, ".symtab", 0, "bad symbol table");
}

static enum symbol_kind classify_bfd_symbol(const asymbol *symbol)
{
    /* bfd_is_und_section would know only the linked-in libbfd's section. */
    if (!symbol->section->owner && strcmp(symbol->section->name, BFD_UND_SECTION_NAME) == 0)
        return SYMBOL_UNDEFINED;
    if (symbol->flags & (BSF_SECTION_SYM | BSF_FILE))
        return SYMBOL_MARKER;
    if (symbol->flags & (BSF_OBJECT | BSF_THREAD_LOCAL))
        return SYMBOL_DATA;
    return symbol->flags & BSF_FUNCTION ? SYMBOL_FUNCTION : SYMBOL_LABEL;
}

static void scan_symbols(const struct symbol_table *table, struct symbol_scan scan)
{
    const struct bfd_file *file = bfd_file_of(table->source);
    for (size_t i = 0; i < file->symbol_count; i++) {
        const asymbol *stored = file->symbols[i];
        if (!stored->name)
            continue;
        struct symbol symbol = {
            .name = stored->name,
            /* BFD's sections for absolute, common and undefined symbols have no user data. */
            .section = symbol_table_section(table, bfd_section_userdata(stored->section)),
            .value = stored->value & table->binary->layout.address_mask,
            .kind = classify_bfd_symbol(stored),
            .is_superseded = table->is_superseded,
        };
        scan.visit(scan.context, &symbol);
    }
}

struct symbol_table *bfd_file_open_symbols(struct object *source, struct object *binary,
                                           enum symbol_table_kind kind)
{
    static const struct symbol_table_methods methods = {.scan = scan_symbols,
                                                        .close = symbol_table_free};
    if (kind != SYMBOLS_MAIN)
        return NULL;
    struct bfd_file *file = bfd_file_of(source);
    bfd_file_load_symbols(file);
    struct symbol_table *table = memory_zeroed(1, sizeof *table);
    *table = (struct symbol_table){&methods, source, binary, .count = file->symbol_count,
                                   .is_full = file->symbol_count > 0};
    return table;
}

void bfd_file_open_as_other(struct bfd_file *file)
{
    static const struct format other_format = {BFD_FILE_METHODS,
                                               .open_symbols = bfd_file_open_symbols};
    struct object *object = file->object;
    object->format = &other_format;
    bfd_file_describe(file);
    object->layout.conventions.libbfd_names_code = true;
    object_map_sections(object);
    bfd_file_segments_from_sections(file);
}

static bool is_debug_only(const struct bfd_file *file)
{
    bool has_code = false;
    for (size_t i = 0; i < file->object->layout.section_count; i++) {
        const asection *section = file->sections[i];
        if (!(section->flags & SEC_CODE))
            continue;
        if (section->size > 0 && (section->flags & SEC_HAS_CONTENTS))
            return false;
        has_code = true;
    }
    return has_code;
}

/* eu-strip copies the program headers as they are, while objcopy empties them. */
static bool are_intact(const struct segment *segments, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (segments[i].file_size < (segments[i].is_writable ? 1 : segments[i].size))
            return false;
    return true;
}

/* A segment's offset equals its address modulo the alignment, and linkers take the first such
 * offset that is free. Sets that offset, and returns true if it is certain: either a later one
 * would leave a wider gap in the file than in memory, or the segment starts in mid-page, which
 * linkers do only to avoid padding. */
static bool deduce_offset(struct segment *segment, const struct segment *previous)
{
    uint64_t alignment = segment->alignment;
    if (alignment < SMALLEST_PAGE_SIZE || (alignment & (alignment - 1)) != 0)
        return false;
    uint64_t free_offset = previous->offset + previous->size;
    uint64_t padding = (segment->address - free_offset) % alignment;
    segment->offset = free_offset + padding;
    return padding == segment->address - (previous->address + previous->size) ||
           (padding < SMALLEST_PAGE_SIZE && segment->address % SMALLEST_PAGE_SIZE != 0);
}

/* Reconstructs the segments' offsets in the original binary, as far as possible. It starts from the
 * segment with the file's header, and stops at a writable one, of which an unknown part is .bss. */
static void restore_offsets(struct segment *segments, size_t count)
{
    bool is_known = segments[0].offset == 0 && segments[0].file_size > 0;
    for (size_t i = 0; i < count; i++) {
        struct segment *segment = &segments[i];
        is_known = is_known && !segment->is_writable &&
                   (segment == segments || deduce_offset(segment, segment - 1));
        segment->has_offset = is_known;
        segment->offset = is_known ? segment->offset : 0;
        segment->file_size = is_known ? segment->size : 0;
    }
}

void bfd_file_set_segments(struct bfd_file *file, segment_vec *segments)
{
    if (!are_intact(segments->items, segments->count) && is_debug_only(file))
        restore_offsets(segments->items, segments->count);
    file->object->layout.segments = VEC_COPY(segments, &file->object->arena);
    file->object->layout.segment_count = segments->count;
    VEC_FREE(segments);
}

void bfd_file_segments_from_sections(struct bfd_file *file)
{
    struct layout *layout = &file->object->layout;
    if (layout->is_relocatable)
        return;
    segment_vec segments = {0};
    for (size_t i = 0; i < layout->section_count; i++) {
        const struct section *section = &layout->sections[i];
        const asection *source = file->sections[i];
        if (section->is_allocated && section->size > 0)
            VEC_PUSH(&segments) = (struct segment){
                .address = section->address,
                .size = section->size,
                .offset = (uint64_t)source->filepos,
                .file_size = source->flags & SEC_HAS_CONTENTS ? source->size : 0,
                .has_offset = true,
                .is_code = section->is_code,
                .is_writable = section->is_writable,
            };
    }
    bfd_file_set_segments(file, &segments);
    uint64_t end;
    layout->has_load_base = layout_extent(layout, &layout->load_base, &end);
    layout->load_base &= -(uint64_t)SMALLEST_PAGE_SIZE;
}

const char **object_target_names(const struct log_sink *log)
{
    const struct libbfd *libbfd = libbfd_widest(log);
    return libbfd ? libbfd->bfd_target_list() : NULL;
}
