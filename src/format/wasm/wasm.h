/* What the files of the WebAssembly format share. A module's addresses are offsets in its file, as
 * engines print them. */
#ifndef FORMAT_WASM_WASM_H
#define FORMAT_WASM_WASM_H

#include "base/cursor.h"
#include "format/object.h"
#include "format/stored.h"
#include "format/symbol.h"

#include <stdint.h>

enum wasm_kind { WASM_FUNCTION, WASM_TABLE, WASM_MEMORY, WASM_GLOBAL, WASM_TAG };

/* A section that is absent is an empty cursor. Offsets count from the start of the file. */
struct wasm_file {
    struct stored_file stored;
    struct cursor code, exports, names;
    uint32_t imported_function_count; /* They come first in the numbering. */
};

/* A method of `struct format`. */
struct symbol_table *wasm_open_symbols(struct object *source, struct object *binary,
                                       enum symbol_table_kind kind);

#endif
