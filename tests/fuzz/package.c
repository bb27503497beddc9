/* Fuzzes the index of a .dwp package, and the split units that it leads to. */
#include "dwarf/functions.h"
#include "dwarf/split.h"
#include "fuzz.h"

enum { INDEX_HEADER_SIZE = 16, IDS_TO_TRY = 16 };

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct fuzz_dwarf package;
    fuzz_dwarf_open(&package, data, size);
    struct cursor ids = dwarf_cursor(&package.file, DEBUG_CU_INDEX, INDEX_HEADER_SIZE);
    for (int i = 0; i < IDS_TO_TRY; i++) {
        struct unit skeleton = {
            .file = &package.file, .encoding = {5, 8, 4}, .dwo_id = cursor_u64(&ids)};
        struct dwarf_file view;
        if (!split_view_package(&package.file, skeleton.dwo_id, &view, &package.scratch))
            continue;
        struct unit *unit = split_find_unit(&view, &skeleton, &package.scratch);
        if (unit)
            functions_scan(unit, SCAN_ALL, &package.scratch);
        dwarf_file_destroy(&view);
    }
    fuzz_dwarf_close(&package);
    return 0;
}
