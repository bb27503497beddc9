#include "symbolizer/kernel_addresses.h"

#include "base/c_string.h"
#include "base/layout.h"
#include "base/settings.h"
#include "format/symbol.h"
#include "modules/binaries.h"
#include "modules/module.h"
#include "symbols/symbols.h"

#include <assert.h>
#include <sys/utsname.h>

bool kernel_addresses_open(struct kernel_addresses *kernel, const char *path,
                           const struct settings *settings, struct error *error)
{
    kernel->settings = settings;
    kernel->path = path;
    kernel->table = kallsyms_read(path, false, error);
    kernel->release = kernel->table ? kallsyms_release(kernel->table) : NULL;
    return kernel->table != NULL;
}

void kernel_addresses_close(struct kernel_addresses *kernel)
{
    kallsyms_free(kernel->table);
    kallsyms_free(kernel->running);
    arena_free(&kernel->arena);
}

/* Returns the file's symbol with the name and size of the kallsyms entry, or NULL. KASLR moves the
 * kernel by whole pages, so the page offset tells symbols of the same name apart. */
static const struct symbol *
find_in_file(struct module *module, const struct kallsyms_symbol *wanted, struct problem *problem)
{
    struct symbol_choice choice;
    struct symbol_query query = {wanted->name, .size = wanted->is_code ? wanted->size : 0,
                                 .may_lack_suffix = true};
    *problem = (struct problem){PROBLEM_FRAME_UNKNOWN_SYMBOL, .subject = module->path,
                                .other = wanted->name, .number = wanted->size};
    if (!symbols_choose(module_symbols(module), &query, &choice) || !choice.symbols->section)
        return NULL;
    const struct symbol *found = NULL;
    problem->code = choice.size_is_wrong ? PROBLEM_FRAME_WRONG_SIZE : PROBLEM_FRAME_SYMBOL_MOVED;
    for (size_t i = 0; i < choice.count && !choice.size_is_wrong; i++) {
        const struct symbol *symbol = &choice.symbols[i];
        if (!symbol->section ||
            ((!wanted->module || choice.count > 1) &&
             (wanted->address - symbol_address(symbol)) % SMALLEST_PAGE_SIZE != 0))
            continue;
        if (found) {
            problem->code = PROBLEM_FRAME_AMBIGUOUS;
            return NULL;
        }
        found = symbol;
    }
    return found;
}

static bool table_fits(const struct kallsyms *table, struct module *module)
{
    enum { SAMPLE_COUNT = 8, SAMPLE_STEP = 256 << 10 };
    unsigned fit_count = 0;
    for (unsigned i = 1; module && i <= SAMPLE_COUNT; i++) {
        const struct kallsyms_symbol *symbol =
            kallsyms_find(table, kallsyms_lowest_code(table) + (uint64_t)i * SAMPLE_STEP);
        fit_count += symbol && find_in_file(module, symbol, &(struct problem){0});
    }
    return fit_count > SAMPLE_COUNT / 2;
}

/* A saved kallsyms does not state its release. This tries the running kernel, then the installed
 * ones, and takes the first whose file matches a sample of the table's symbols. */
static const char *find_release(struct kernel_addresses *kernel, struct module_set *modules)
{
    if (kernel->release || kernel->has_sought_release || module_set_main(modules).module)
        return kernel->release;
    kernel->has_sought_release = true;
    release_vec releases = {0};
    struct utsname system;
    if (uname(&system) == 0)
        VEC_PUSH(&releases) = arena_copy_string(&kernel->arena, system.release);
    list_kernel_releases(kernel->settings, &releases, &kernel->arena);
    for (size_t i = 0; i < releases.count && !kernel->release; i++) {
        struct module_name name = {OWNER_KERNEL, .kernel_release = releases.items[i]};
        if (table_fits(kernel->table, module_set_find(modules, &name).module))
            kernel->release = releases.items[i];
    }
    VEC_FREE(&releases);
    return kernel->release;
}

void kernel_addresses_find(struct kernel_addresses *kernel, struct module_set *modules,
                           uint64_t address, bool is_return, struct kernel_address *result)
{
    assert(kernel->table);
    const struct kallsyms_symbol *wanted = kallsyms_find(kernel->table, address - is_return);
    *result =
        (struct kernel_address){wanted, .found.problem = &result->problem,
                                .problem = {PROBLEM_NOT_IN_KALLSYMS, .subject = kernel->path}};
    if (!wanted)
        return;
    struct module_name name = {wanted->module ? OWNER_KERNEL_MODULE : OWNER_KERNEL, wanted->module,
                               .kernel_release = find_release(kernel, modules)};
    result->found = module_set_find(modules, &name);
    struct module *module = result->found.module;
    if (!module)
        return;
    const char *release = kernel->release ? module_kernel_release(module) : NULL;
    const struct symbol *symbol = NULL;
    if (release && !strings_are_equal(release, kernel->release))
        result->problem = (struct problem){PROBLEM_FRAME_OTHER_RELEASE, .subject = module->path,
                                           .other = release, .detail = kernel->release};
    else
        symbol = find_in_file(module, wanted, &result->problem);
    if (symbol)
        result->target = locate_from_symbol(
            module, symbol, symbol_address(symbol) + (address - wanted->address), is_return);
    else
        result->found = (struct found_module){.problem = &result->problem};
}

static void name_address(struct kernel_addresses *kernel, struct module_set *modules,
                         struct log_frame *frame)
{
    bool may_end_function = frame->role == FRAME_RETURN && !frame->producer->steps_back;
    const struct kallsyms_symbol *symbol =
        kallsyms_find(kernel->table, frame->address - may_end_function);
    if (!symbol || !symbol->is_code ||
        (frame->symbol && !strings_are_equal(frame->symbol, symbol->name)))
        return;
    frame->owner = symbol->module ? OWNER_KERNEL_MODULE : OWNER_KERNEL;
    frame->file = symbol->module;
    frame->build_id = symbol->module ? NULL : frame->build_id;
    frame->is_named_by_table = !frame->symbol;
    frame->symbol = symbol->name;
    frame->has_symbol_offset = true;
    frame->symbol_offset = frame->address - symbol->address;
    frame->symbol_size = symbol->size;
    if (!frame->kernel_release)
        frame->kernel_release = find_release(kernel, modules);
    if (frame->role != FRAME_STACK_WORD && frame->role != FRAME_LINK &&
        frame->certainty != FRAME_SILENT)
        frame->certainty = FRAME_CERTAIN;
}

static const char *module_of(struct kernel_addresses *kernel, const char *function)
{
    struct error ignored;
    if (!kernel->table && !kernel->has_sought_running)
        kernel->running = kallsyms_read(RUNNING_KALLSYMS, true, &ignored);
    kernel->has_sought_running = true;
    struct kallsyms *table = kernel->table ? kernel->table : kernel->running;
    return table ? kallsyms_module_of(table, function) : NULL;
}

void kernel_addresses_name_frames(struct kernel_addresses *kernel, struct module_set *modules,
                                  const struct report_batch *batch)
{
    for (struct log_frame *frame = batch->frames; frame < batch->frames + batch->frame_count;
         frame++) {
        bool is_unplaced = frame->owner == OWNER_UNNAMED || frame_is_in_kernel(frame);
        if (!is_unplaced || frame->symbol_size != 0)
            continue;
        if (kernel->table && frame->address != 0 && frame->offset_kind == OFFSET_NONE)
            name_address(kernel, modules, frame);
        if (!frame->producer->omits_modules || !frame->symbol || frame->file ||
            frame->symbol_size != 0)
            continue;
        /* A tracer's stack is the kernel's, unless the user has given another file. */
        if (frame->address == 0 && !module_set_main(modules).module)
            frame->owner = OWNER_KERNEL;
        if ((frame->owner == OWNER_KERNEL || module_set_main_is_kernel(modules)) &&
            (frame->file = module_of(kernel, frame->symbol))) {
            frame->owner = OWNER_KERNEL_MODULE;
            frame->build_id = NULL;
        }
    }
}
