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

static struct process_address find_in_file(struct process *process, struct module_set *modules,
                                           const struct mapping *mapping, uint64_t address)
{
    const struct mapped_file *file = process_mapped_file(process, mapping);
    struct module_name name = {OWNER_FILE, mapping->name, file->build_id,
                               .local_path = file->local_path,
                               .is_from_report = file->is_from_report};
    struct found_module found = module_set_find(modules, &name);
    const struct layout *layout = found.module ? module_layout(found.module) : NULL;

    struct process_address result = {.path = mapping->name};
    uint64_t bias;
    if (file->path_is_stale &&
        (!found.module || paths_are_same_file(found.module->path, mapping->name)))
        result.problem = file->is_newer ? PROBLEM_MAPPED_FILE_NEWER : PROBLEM_MAPPED_FILE_GONE;
    else if (!found.module)
        result.search_problem = found.problem;
    else if (!process_load_bias(process, mapping, layout, &bias))
        result.problem = PROBLEM_MAPPING_MISFITS;
    else if (!layout_find_segment(layout, address - bias))
        result.problem = PROBLEM_BETWEEN_SEGMENTS;
    else
        result = (struct process_address){found.module, address - bias, .path = mapping->name};
    return result;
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

static struct process_address find_byte(struct process *process, struct module_set *modules,
                                        uint64_t address)
{
    process_follow(process, address);
    const struct mappings *mappings = process_mappings(process);
    const struct mapping *mapping = mappings_find(mappings, address);
    if (!mapping)
        return (struct process_address){.problem = PROBLEM_NOT_MAPPED};
    const struct mapping *file = mappings_file_for(mappings, mapping);
    if (file) {
        struct process_address found = find_in_file(process, modules, file, address);
        if (found.module || mapping->is_file)
            return found;
    }
    return (struct process_address){.problem = describe_memory(mapping)};
}

/* The byte before a return address is the one that is sure to be in the caller's mapping. */
static struct process_address find_return(struct process *process, struct module_set *modules,
                                          uint64_t address)
{
    struct process_address found = find_byte(process, modules, address - 1);
    if (found.module)
        found.address++;
    return found;
}

/* Finds a return address that has a signature in its top bits. Maps do not name the machine, so we
 * keep fewer and fewer bits, and ask the file at each result whether its machine would strip the
 * same. */
static bool find_signed(struct process *process, struct module_set *modules, uint64_t address,
                        struct process_address *found)
{
    for (unsigned width = WIDEST_ADDRESS; width >= NARROWEST_ADDRESS; width--) {
        uint64_t bare = address & ~(UINT64_MAX << width);
        *found = find_return(process, modules, bare);
        if (found->module &&
            strip_return_address(found->module, address, bare - found->address) == bare)
            return true;
    }
    return false;
}

struct process_address address_space_find(struct process *process, struct module_set *modules,
                                          uint64_t address, bool is_return)
{
    if (!is_return)
        return find_byte(process, modules, address);
    struct process_address found;
    process_follow(process, address - 1);
    if (!mappings_find(process_mappings(process), address - 1) &&
        find_signed(process, modules, address, &found))
        return found;
    return find_return(process, modules, address);
}
