#include "modules/address_space.h"

#include "base/c_string.h"
#include "base/image.h"
#include "base/layout.h"
#include "base/mappings.h"
#include "base/query.h"
#include "modules/query_address.h"

#include <string.h>

/* The widths that a virtual address can have on AArch64, in bits. */
enum { WIDEST_ADDRESS = 52, NARROWEST_ADDRESS = 36 };

struct address_space {
    struct process *process;
    struct module_set *modules;
    unsigned build;
};

static struct process_address refuse(struct process_address result, enum problem_code problem)
{
    result.found.module = NULL;
    result.found.problem = NULL;
    result.problem = problem;
    return result;
}

struct process_address address_space_file(struct process *process, struct module_set *modules,
                                          const struct mapping *mapping, unsigned build)
{
    const struct mapped_file *file = process_mapped_file(process, mapping);
    struct module_name name = {OWNER_FILE,
                               mapping->name,
                               file->build_id,
                               .local_path = file->local_path,
                               .is_from_report = file->is_from_report,
                               .build = build};
    struct process_address result = {module_set_find(modules, &name), .path = mapping->name,
                                     .has_build_id = file->build_id != NULL};
    const struct module *module = result.found.module;
    if (file->path_is_stale && (!module || paths_are_same_file(module->path, mapping->name)))
        return refuse(result,
                      file->is_newer ? PROBLEM_MAPPED_FILE_NEWER : PROBLEM_MAPPED_FILE_GONE);
    return result;
}

static struct process_address find_in_file(struct address_space space,
                                           const struct mapping *mapping, uint64_t address)
{
    struct process_address result =
        address_space_file(space.process, space.modules, mapping, space.build);
    const struct module *module = result.found.module;
    uint64_t bias;
    if (!module)
        return result;
    if (!process_load_bias(space.process, mapping, module_layout(module), module->stamp, &bias))
        return refuse(result, PROBLEM_MAPPING_MISFITS);
    result.address = address - bias;
    return layout_find_segment(module_layout(module), result.address)
               ? result
               : refuse(result, PROBLEM_BETWEEN_SEGMENTS);
}

static enum problem_code describe_memory(const struct mapping *mapping)
{
    const char *label = mapping->name ? mapping->name : "";
    if (mapping->is_disputed)
        return PROBLEM_MAPPED_TWICE;
    if (strcmp(label, "[vdso]") == 0 || strcmp(label, "[vsyscall]") == 0)
        return PROBLEM_IN_VDSO;
    if (strcmp(label, "[heap]") == 0)
        return PROBLEM_IN_HEAP;
    if (starts_with(label, "[stack"))
        return PROBLEM_IN_STACK;
    return mapping->content == CONTENT_CODE ? PROBLEM_IN_ANONYMOUS_CODE : PROBLEM_IN_ANONYMOUS_DATA;
}

static struct process_address find_byte(struct address_space space, uint64_t address)
{
    process_follow(space.process, address);
    const struct mappings *mappings = process_mappings(space.process);
    const struct mapping *mapping = mappings_find(mappings, address);
    if (!mapping)
        return (struct process_address){.problem = PROBLEM_NOT_MAPPED};
    const struct mapping *file = mappings_file_for(mappings, mapping);
    if (file) {
        struct process_address result = find_in_file(space, file, address);
        if (result.found.module || result.found.has_no_room || mapping->is_file)
            return result;
    }
    return (struct process_address){.problem = describe_memory(mapping)};
}

/* The byte before a return address is the one that is sure to be in the caller's mapping. */
static struct process_address find_return(struct address_space space, uint64_t address)
{
    struct process_address result = find_byte(space, address - 1);
    if (result.found.module)
        result.address++;
    return result;
}

/* Finds a return address with a pointer authentication code in its top bits. Maps do not name the
 * architecture, so this tries each address width from the widest down, until it finds a file whose
 * machine would strip the same bits. */
static bool find_signed(struct address_space space, uint64_t address,
                        struct process_address *result)
{
    for (unsigned width = WIDEST_ADDRESS; width >= NARROWEST_ADDRESS; width--) {
        uint64_t bare = address & ~(UINT64_MAX << width);
        *result = find_return(space, bare);
        const struct module *module = result->found.module;
        if (module ? strip_return_address(module, address, bare - result->address) == bare
                   : result->found.has_no_room)
            return true;
    }
    return false;
}

struct process_address address_space_find(struct process *process, struct module_set *modules,
                                          uint64_t address, bool is_return, unsigned build)
{
    struct address_space space = {process, modules, build};
    if (!is_return)
        return find_byte(space, address);
    struct process_address result;
    process_follow(process, address - 1);
    if (!mappings_find(process_mappings(process), address - 1) &&
        find_signed(space, address, &result))
        return result;
    return find_return(space, address);
}
