/* Fuzzes units, abbreviations, functions, inline trees and names. */
#include "dwarf/functions.h"
#include "dwarf/names.h"
#include "dwarf/scopes.h"
#include "fuzz.h"

static void read_function(struct unit *unit, struct function_range range,
                          struct workspace *workspace)
{
    names_read_declaration(unit, range.die_offset, workspace);
    struct scope_tree tree;
    scopes_read(&tree, unit, range.die_offset, workspace);
    for (size_t i = 0; i < tree.by_address.count; i++)
        for (const struct scope *scope =
                 scopes_find(&tree, unit, tree.by_address.starts[i], workspace);
             scope; scope = scope_caller(scope))
            fuzz_touch(scope->name);
}

static void read_unit(struct unit *unit, struct workspace *workspace)
{
    fuzz_touch(unit->comp_dir);
    fuzz_touch(unit->dwo_name);
    if (functions_scan(unit, SCAN_OUTER, workspace))
        functions_scan(unit, SCAN_ALL, workspace);
    for (size_t i = 0; i < workspace->functions.count; i++)
        read_function(unit, workspace->functions.items[i], workspace);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    fuzz_each_unit(data, size, read_unit);
    return 0;
}
