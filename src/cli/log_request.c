#include "cli/log_request.h"

#include "base/memory.h"

#include "base/c_string.h"
#include "symbolize/address_space.h"
#include "symbolize/module_cache.h"
#include "symbolize/return_address.h"

#include <elf.h>
#include <hashtab.h>
#include <inttypes.h>
#include <libiberty.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define OTHER_BUILD "; the file is from another build"

void log_translator_init(struct log_translator *translator, const struct options *options,
                         const struct files *files)
{
    *translator = (struct log_translator){0};
    translator_init(&translator->translator, options, files);
}

void log_translator_free(struct log_translator *translator)
{
    if (translator->other_builds)
        htab_delete(translator->other_builds);
    translator_free(&translator->translator);
}

static struct log_request refuse(const char *problem)
{
    return (struct log_request){.problem = problem};
}

static bool is_in_kernel(const struct log_frame *frame)
{
    return frame->owner == OWNER_KERNEL || frame->owner == OWNER_KERNEL_MODULE;
}

static struct found_module find_module(const struct files *files, const struct log_frame *frame,
                                       const char *kernel_release)
{
    if (frame->owner == OWNER_UNNAMED)
        return (struct found_module){files->main,
                                     files->main ? NULL : "the log names no file; give -e"};
    struct module_name name = {
        .kind = MODULE_FILE, .path = frame->file, .build_id = frame->build_id};
    if (is_in_kernel(frame)) {
        name.kind = frame->owner == OWNER_KERNEL ? MODULE_KERNEL : MODULE_KERNEL_MODULE;
        name.kernel_release = kernel_release;
    }
    return module_cache_find(files->cache, &name);
}

/* Steps back from a return address, unless a signal made it an exact one. */
static struct log_request request_at(struct log_translator *translator,
                                     const struct log_frame *frame, bool was_interrupted,
                                     struct module *module, struct location location)
{
    struct log_request request = {module, location, .may_be_data = frame->role == ROLE_VARIABLE};
    if (frame->role != ROLE_RETURN || was_interrupted || location.kind == LOCATION_NOWHERE)
        return request;
    translator->follows_trampoline = return_address_is_trampoline(module, location);
    if (!translator->follows_trampoline)
        request.location = return_address_to_call(module, location);
    return request;
}

static struct log_request translate_kernel_symbol(const struct log_frame *frame,
                                                  struct module *module, struct arena *arena)
{
    /* At offset 0 it is a pointer to the function, and no call came before it. */
    struct symbol_query query = {frame->symbol, frame->value, frame->symbol_size,
                                 frame->role == ROLE_RETURN && frame->value > 0};
    struct symbol_choice choice;
    const char *path = module_path(module);
    if (!module_choose_symbol(module, &query, &choice) || !choice.symbol.section)
        return refuse(arena_printf(arena, "no symbol %s in %s", frame->symbol, path));
    if (choice.size_is_wrong)
        return refuse(arena_printf(arena, "%s does not have size 0x%" PRIx64 " in %s" OTHER_BUILD,
                                   frame->symbol, frame->symbol_size, path));
    if (frame->symbol_size != 0 && frame->value > frame->symbol_size)
        return refuse("the offset is beyond the symbol's size");
    if (choice.other_count > 0)
        return refuse(arena_printf(arena, "ambiguous: %zu symbols have this name and size",
                                   choice.other_count + 1));

    uint64_t address = choice.symbol.address + frame->value;
    bool is_code = choice.symbol.section->is_code;
    struct location location =
        choice.is_return_address && is_code
            ? return_address_to_call_from(module, &choice.symbol, address)
            : location_from_symbol(module_layout(module), &choice.symbol, address);
    return (struct log_request){module, location, .may_be_data = !is_code};
}

static bool is_other_build(const struct log_translator *translator, const struct module *module)
{
    return translator->other_builds && htab_find(translator->other_builds, module_path(module));
}

/* A frame that is only an offset fits any build, so it goes by the last that could be checked. */
static void note_build(struct log_translator *translator, const struct module *module,
                       bool is_other)
{
    if (is_other == is_other_build(translator, module))
        return;
    if (!translator->other_builds)
        translator->other_builds =
            htab_create_alloc(1, htab_hash_string, htab_eq_string, free, memory_zeroed, free);
    const char *path = module_path(module);
    if (is_other)
        *htab_find_slot(translator->other_builds, path, INSERT) = xstrdup(path);
    else
        htab_remove_elt(translator->other_builds, path);
}

/* A backtrace names an exported symbol, which static ones can share a name with. The run-time
 * address tells which is meant, and whether this is the same build at all. */
static const char *locate_exported_symbol(struct log_translator *translator,
                                          const struct log_frame *frame, struct module *module,
                                          struct location *location, struct arena *arena)
{
    struct symbol_choice choice;
    if (!module_choose_symbol(module, &(struct symbol_query){.name = frame->symbol}, &choice) ||
        !choice.symbol.section)
        return arena_printf(arena, "no symbol %s in %s", frame->symbol, module_path(module));
    /* A loader moves a file by whole pages, so the right symbol leaves no slack within the page,
     * but for the 1 that glibc adds to a Thumb function's address. */
    bool may_be_thumb = module_layout(module)->elf_machine == EM_ARM;
    size_t match_count = 0;
    for (size_t i = 0; i <= choice.other_count; i++) {
        uint64_t address = (i == 0 ? choice.symbol : choice.others[i - 1]).address + frame->value;
        uint64_t slack =
            frame->run_time_address ? (frame->run_time_address - address) % SMALLEST_PAGE_SIZE : 0;
        if (slack <= may_be_thumb) {
            *location = location_of_address(address + slack);
            match_count++;
        }
    }
    note_build(translator, module, match_count == 0);
    if (match_count == 0)
        return arena_printf(arena, "%s is at another address in %s" OTHER_BUILD, frame->symbol,
                            module_path(module));
    return match_count == 1
               ? NULL
               : arena_printf(arena, "ambiguous: %zu symbols have this name", match_count);
}

/* Returns the problem, or NULL. */
static const char *locate_in_module(struct log_translator *translator,
                                    const struct log_frame *frame, struct module *module,
                                    struct location *location, struct arena *arena)
{
    if (frame->form == FORM_SYMBOL)
        return locate_exported_symbol(translator, frame, module, location, arena);
    if (!frame->build_id && is_other_build(translator, module))
        return arena_printf(arena, "an earlier frame does not fit %s" OTHER_BUILD,
                            module_path(module));
    if (frame->form != FORM_MAPPED) {
        *location = location_of_address(frame->value);
        return NULL;
    }
    *location = location_in_mapping(module_layout(module), frame->value, frame->mapping_start,
                                    frame->mapping_size,
                                    frame->has_file_offset ? &frame->file_offset : NULL);
    if (location->kind == LOCATION_NOWHERE)
        return arena_printf(arena, "the mapping does not fit %s" OTHER_BUILD, module_path(module));
    return NULL;
}

static struct log_request translate_run_time(struct log_translator *translator,
                                             const struct log_frame *frame, bool was_interrupted)
{
    const struct translator *addresses = &translator->translator;
    struct module_location found =
        translator_locate(addresses, frame->value, frame->role == ROLE_RETURN);
    if (!found.module)
        return refuse(found.problem);
    struct log_request request =
        request_at(translator, frame, was_interrupted, found.module, found.location);
    if (addresses->files->space ||
        location_first_place(addresses->layout, request.location).section)
        return request;
    return refuse(addresses->has_load_address
                      ? "outside the file at --load-address; for other files, give --maps"
                      : "outside the file; for a run-time address, give --maps or --load-address");
}

struct log_request translate_frame(struct log_translator *translator, const struct log_frame *frame,
                                   const char *kernel_release, struct arena *arena)
{
    bool was_interrupted = translator->follows_trampoline;
    /* The vDSO has no file, so its trampolines are known by name. */
    translator->follows_trampoline = !is_in_kernel(frame) && frame->symbol &&
                                     starts_with(frame->symbol, "__kernel_") &&
                                     strstr(frame->symbol, "sig");
    if (translator->follows_trampoline)
        return refuse("the return from a signal handler, in the vDSO");
    if (frame->form == FORM_RUN_TIME)
        return translate_run_time(translator, frame, was_interrupted);

    struct found_module found = find_module(translator->translator.files, frame, kernel_release);
    if (!found.module)
        return refuse(found.problem);
    if (is_in_kernel(frame) && frame->form == FORM_SYMBOL)
        return translate_kernel_symbol(frame, found.module, arena);
    struct location location = {0};
    const char *problem = locate_in_module(translator, frame, found.module, &location, arena);
    return problem ? refuse(problem)
                   : request_at(translator, frame, was_interrupted, found.module, location);
}
