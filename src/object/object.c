#include "object/object.h"

#include "object/contents.h"
#include "object/headers.h"
#include "object/inflater.h"
#include "object/libbfd.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/param.h>

/* Leftovers of discarded code lie near 0, so the layout starts above them. */
enum { LAYOUT_START = 1 << 24 };

PRINTF_LIKE(2) static bool fail(struct open_failure *failure, const char *format, ...)
{
    size_t used = strlen(failure->message);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(failure->message + used, sizeof failure->message - used, format, arguments);
    va_end(arguments);
    return false;
}

/* BFD reads from our image, so it needs no descriptor and sees unpacked files like any other. */
static void *open_image(bfd *file, void *image)
{
    (void)file;
    return image;
}

static file_ptr read_image(bfd *file, void *stream, void *buffer, file_ptr size, file_ptr offset)
{
    (void)file;
    const struct image *image = stream;
    if (offset < 0 || size <= 0 || (uint64_t)offset >= image->size)
        return 0;
    size_t length = MIN((size_t)size, image->size - (size_t)offset);
    memcpy(buffer, image->data + offset, length);
    return (file_ptr)length;
}

static int stat_image(bfd *file, void *stream, struct stat *status)
{
    (void)file;
    const struct image *image = stream;
    *status = (struct stat){.st_mode = S_IFREG, .st_size = (off_t)image->size};
    return 0;
}

static bfd *open_bfd(struct object *object)
{
    return object->libbfd->bfd_openr_iovec(object->path, object->target, open_image, &object->image,
                                           read_image, NULL, stat_image);
}

static bool check_ordinary_file(const char *path, struct open_failure *failure)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return errno == ENOENT ? fail(failure, "'%s': No such file", path)
                               : fail(failure, "Warning: could not locate '%s'.  reason: %s", path,
                                      strerror(errno));
    if (S_ISDIR(status.st_mode))
        return fail(failure, "Warning: '%s' is a directory", path);
    if (!S_ISREG(status.st_mode))
        return fail(failure, "Warning: '%s' is not an ordinary file", path);
    return status.st_size > 0;
}

static bool load_image(struct object *object, struct open_failure *failure)
{
    int error = image_map(&object->image, object->path);
    if (error)
        return fail(failure, "%s: %s", object->path, strerror(error));

    struct image unpacked;
    enum unpack_result result = image_unpack(&unpacked, object->image.data, object->image.size);
    if (result == UNPACK_TOO_LARGE)
        return fail(failure, "%s: unpacks to more than the limit of 4 GiB", object->path);
    if (result == UNPACK_DONE) {
        image_close(&object->image);
        object->image = unpacked;
    }
    return true; /* BFD will not recognise what failed to unpack. */
}

static bool recognise_format(struct object *object, struct open_failure *failure)
{
    bool names_a_target = object->target || getenv("GNUTARGET");
    const struct libbfd *libbfd =
        !names_a_target && headers_are_native(&object->image) ? libbfd_native() : libbfd_widest();
    char **candidates = NULL;
    object->libbfd = libbfd;
    object->bfd = open_bfd(object);
    if (object->bfd && libbfd->bfd_check_format_matches(object->bfd, bfd_object, &candidates))
        return true;

    libbfd_check_memory(libbfd);
    bfd_error_type error = libbfd->bfd_get_error();
    if (object->bfd && libbfd->bfd_check_format(object->bfd, bfd_archive))
        fail(failure, "%s: cannot get addresses from archive", object->path);
    else
        fail(failure, "%s: %s", object->path, libbfd->bfd_errmsg(error));
    if (error == bfd_error_file_ambiguously_recognized) {
        fail(failure, "; matching formats:");
        for (char **name = candidates; name && *name; name++)
            fail(failure, " %s", *name);
        free(candidates);
    }
    return false;
}

static void describe_file(struct object *object)
{
    bfd *file = object->bfd;
    object->is_elf = bfd_get_flavour(file) == bfd_target_elf_flavour;
    object->is_coff = bfd_get_flavour(file) == bfd_target_coff_flavour;
    object->is_relocatable = !(bfd_get_file_flags(file) & (EXEC_P | DYNAMIC));
    object->big_endian = bfd_big_endian(file);
    object->address_mask = object->libbfd->bfd_get_arch_size(file) == 32 ? UINT32_MAX : UINT64_MAX;
    if (object->is_elf)
        object->elf_machine = headers_elf_machine(object);
    object->linked_by_gold =
        object->libbfd->bfd_get_section_by_name(file, ".note.gnu.gold-version") != NULL;
    if (file->build_id) {
        object->build_id = file->build_id->data;
        object->build_id_size = file->build_id->size;
    }
}

static void describe_sections(struct object *object)
{
    object->section_count = bfd_count_sections(object->bfd);
    object->sections = arena_alloc(&object->arena, object->section_count, sizeof(struct section));
    struct span_builder code = {0};
    uint64_t linear = LAYOUT_START;

    asection *source = object->bfd->sections;
    for (uint32_t index = 0; index < object->section_count; index++, source = source->next) {
        struct section *section = &object->sections[index];
        *section = (struct section){
            .name = source->name,
            .address = source->vma & object->address_mask, /* BFD sign-extends on MIPS. */
            .size = source->size,
            .linear = linear,
            .is_allocated = source->flags & SEC_ALLOC,
            .is_code = source->flags & SEC_CODE,
            .is_writable = !(source->flags & SEC_READONLY),
            .bfd_section = source,
        };
        bfd_set_section_userdata(source, section);
        if (!section->is_allocated)
            continue;
        /* The gap keeps a symbol at a section's end out of the next one. */
        linear += section->size + 1;
        uint64_t start = object_dwarf_address(object, section);
        if (section->is_code || section->is_writable)
            span_builder_add(&code, start, start + section->size, !section->is_code, index);
    }
    object->code_map = span_builder_finish(&code, &object->arena);
    span_builder_free(&code);
}

static struct object *create_object(const char *path, const char *target)
{
    struct object *object = memory_zeroed(1, sizeof *object);
    object->path = object->damage.path = arena_printf(&object->arena, "%s", path);
    object->target = target;
    return object;
}

static struct object *finish_opening(struct object *object, bool has_image,
                                     struct open_failure *failure)
{
    if (!has_image || !recognise_format(object, failure)) {
        object_close(object);
        return NULL;
    }
    describe_file(object);
    describe_sections(object);
    return object;
}

struct object *object_open(const char *path, const char *target, struct open_failure *failure)
{
    failure->message[0] = '\0';
    if (!check_ordinary_file(path, failure))
        return NULL;
    struct object *object = create_object(path, target);
    return finish_opening(object, load_image(object, failure), failure);
}

struct object *object_open_embedded(struct object *outer, const char *section_name)
{
    struct cursor packed = contents_cursor(outer, section_name);
    if (cursor_left(&packed) == 0)
        return NULL;
    struct object *object = create_object(outer->path, NULL);
    struct open_failure failure = {""};
    bool unpacked = image_unpack(&object->image, packed.at, cursor_left(&packed)) == UNPACK_DONE;
    object = finish_opening(object, unpacked, &failure);
    if (!object)
        damage_report(&outer->damage, section_name, 0, "does not unpack to an object file");
    return object;
}

void object_close(struct object *object)
{
    if (!object)
        return;
    for (size_t i = 0; i < object->inflaters.count; i++)
        inflater_close(object->inflaters.items[i]);
    VEC_FREE(&object->inflaters);
    if (object->bfd)
        object->libbfd->bfd_close(object->bfd);
    free(object->bfd_symbols);
    image_close(&object->image);
    arena_free(&object->arena);
    free(object);
}

bfd *object_reopen_bfd(struct object *object)
{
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
    if (object->bfd_symbols)
        return;
    object->bfd_symbols = libbfd_read_symbols(
        object->libbfd, object->bfd, &object->bfd_symbol_count, &object->symbols_are_dynamic);
    if (object->bfd_symbol_count < 0) {
        object->bfd_symbol_count = 0;
        damage_report(&object->damage, object->symbols_are_dynamic ? ".dynsym" : ".symtab", 0,
                      "bad symbol table");
    }
}

const struct section *object_find_section(const struct object *object, const char *name)
{
    const asection *section = object->libbfd->bfd_get_section_by_name(object->bfd, name);
    return section ? bfd_section_userdata(section) : NULL;
}

const struct section *object_match_section(const struct object *object, const struct section *twin)
{
    /* Names need not be unique, but stripping rarely changes the order. */
    size_t index = twin->bfd_section->index;
    if (index < object->section_count && strcmp(object->sections[index].name, twin->name) == 0)
        return &object->sections[index];
    return object_find_section(object, twin->name);
}

void object_share_layout(const struct object *object, struct object *debug_file)
{
    for (size_t i = 0; i < debug_file->section_count; i++) {
        const struct section *original = object_match_section(object, &debug_file->sections[i]);
        debug_file->sections[i].linear = original ? original->linear : 0;
    }
}

const char *object_demangle(const struct object *object, const char *name, int flags,
                            struct arena *arena)
{
    /* The linked-in copy holds the demangling style, and asks the file only for its name prefix. */
    char *text = bfd_demangle(object->bfd, name, flags);
    const char *copy = text ? arena_copy(arena, text, strlen(text) + 1, 1) : NULL;
    free(text);
    return copy;
}
