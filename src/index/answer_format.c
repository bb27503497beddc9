#include "index/answer_format.h"

#include "base/compiler.h"

/* A reason's code is its position here, so new ones go at the end. */
static const enum reason_kind reasons[] = {
    REASON_NONE,
    REASON_NO_SECTION,
    REASON_STRIPPED,
    REASON_NO_DEBUG_INFO,
    REASON_STRIPPED_MODULE,
    REASON_NO_DWARF,
    REASON_DEBUG_FILE_ABSENT,
    REASON_DWZ_FILE_ABSENT,
    REASON_DWO_FILE_ABSENT,
    REASON_DAMAGED,
    REASON_NO_VARIABLE,
    REASON_NO_DECLARATION,
    REASON_LINE_ZERO,
    REASON_NO_LINE_TABLE,
};
_Static_assert(COUNT_OF(reasons) == REASON_KIND_COUNT, "every reason needs a code");

uint64_t reason_encode(enum reason_kind kind)
{
    uint64_t code = 0;
    while (reasons[code] != kind)
        code++;
    return code;
}

enum reason_kind reason_decode(uint64_t code)
{
    return code < COUNT_OF(reasons) ? reasons[code] : REASON_NO_LINE_TABLE;
}
