/* Fuzzes units, abbreviations, functions, inline trees, variables and names. */
#include "dwarf/functions.h"
#include "dwarf/names.h"
#include "dwarf/scopes.h"
#include "dwarf/scratch.h"
#include "dwarf/types.h"
#include "dwarf/unit.h"
#include "dwarf/variables.h"
#include "fuzz.h"

static void read_function(struct unit *unit, struct function_range range, struct scratch *scratch)
{
    names_read_declaration(unit, range.die_offset, DECLARED_FUNCTION, scratch);

    struct scope_tree tree;
    scopes_read(&tree, unit, range.die_offset, scratch);
    for (size_t i = 0; i < tree.by_address.count; i++)
        for (const struct scope *scope =
                 scopes_find(&tree, unit, tree.by_address.starts[i], NULL, scratch);
             scope; scope = scope_caller(scope))
            fuzz_touch(scope->name);
}

static void read_variable(struct unit *unit, uint64_t die_offset, struct scratch *scratch)
{
    struct declaration declaration =
        names_read_declaration(unit, die_offset, DECLARED_VARIABLE, scratch);
    fuzz_touch(declaration.name);
    fuzz_touch(declaration.linkage_name);
    uint64_t size;
    types_size(declaration.type_unit, declaration.type_offset, scratch, &size);
}

static void read_unit(struct unit *unit, struct scratch *scratch)
{
    fuzz_touch(unit->comp_dir);
    fuzz_touch(unit->dwo_name);
    struct function_list functions = functions_scan(unit, SCAN_OUTER, scratch);
    if (functions.may_be_partial)
        functions = functions_scan(unit, SCAN_ALL, scratch);
    for (size_t i = 0; i < functions.count; i++)
        read_function(unit, functions.items[i], scratch);
    struct variable_list variables = variables_scan(unit, scratch);
    for (size_t i = 0; i < variables.count; i++)
        read_variable(unit, variables.items[i].die_offset, scratch);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    fuzz_each_unit(data, size, read_unit);
    return 0;
}
