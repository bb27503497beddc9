/* What the reader and the writer of INDEX_SYMBOLS share. No number here may change meaning. */
#ifndef OBJECT_SAVED_SYMBOLS_FORMAT_H
#define OBJECT_SAVED_SYMBOLS_FORMAT_H

#include "object/symbol_table.h"

enum { SAVED_SYMBOLS_ARE_COMPLETE = 1 };

/* The symbols are in three tables, by what they mean for the size of the symbol before them. */
enum { SAVED_FUNCTIONS = 0, SAVED_OTHER_BOUNDS = 1, SAVED_REST = 2, SAVED_TABLE_COUNT };

enum {
    SAVED_POSITION = 0,
    SAVED_SECTION = 1, /* This and the two texts count from 1, and 0 is none. */
    SAVED_SIZE = 2,
    SAVED_KIND = 3,
    SAVED_NAME = 4,
    SAVED_FILE_TEXT = 5,
    SAVED_VERSION_TEXT = 6,
    SAVED_FLAGS = 7,
    SAVED_ORDER = 8,
    SAVED_COLUMN_COUNT,
};

enum { SAVED_VERSION_IS_HIDDEN = 1, SAVED_IS_SUPERSEDED = 2, SAVED_ONLY_FOR_NAMES = 4 };

static const enum symbol_kind saved_kinds[] = {
    [0] = SYMBOL_FUNCTION, [1] = SYMBOL_OTHER_TYPED, [2] = SYMBOL_LABEL,
    [3] = SYMBOL_DATA,     [4] = SYMBOL_MARKER,      [5] = SYMBOL_UNDEFINED,
};

#endif
