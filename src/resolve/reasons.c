#include "resolve/reasons.h"

#include "locate/debug_files.h"

#include <stdbool.h>
#include <stddef.h>

static bool is_absent(const struct debug_file *file)
{
    return file->status == DEBUG_FILE_MISSING || file->status == DEBUG_FILE_MISMATCHED;
}

static struct reason concerning(const struct debug_file *file, enum reason_kind kind)
{
    return (struct reason){kind, file->name, file->id, file->status == DEBUG_FILE_MISMATCHED};
}

struct reason reason_for_file(const struct debug_info *info, struct symbols *symbols)
{
    const struct debug_file *separate = &info->separate;
    if (info->dwarf_object)
        return (struct reason){0};
    if (is_absent(separate))
        return concerning(separate, REASON_DEBUG_FILE_ABSENT);
    if (!symbols_are_complete(symbols))
        return concerning(separate, separate->id ? REASON_DEBUG_FILE_ABSENT : REASON_STRIPPED);
    if (info->is_kernel_module)
        return concerning(separate, REASON_STRIPPED_MODULE);
    return concerning(separate, info->has_other_format ? REASON_NO_DWARF : REASON_NO_DEBUG_INFO);
}

static struct reason reason_for_no_line(const struct debug_info *info, struct symbols *symbols,
                                        const struct answer *answer)
{
    if (!info->dwarf_object)
        return reason_for_file(info, symbols);
    if (debug_info_is_damaged(info))
        return (struct reason){.kind = REASON_DAMAGED};
    if (answer->reason.kind != REASON_NONE)
        return answer->reason;
    if (answer->variable.is_variable)
        return (struct reason){.kind = REASON_NO_DECLARATION};
    return (struct reason){.kind = answer->place.section->is_code ? REASON_NO_LINE_TABLE
                                                                  : REASON_NO_VARIABLE};
}

struct reason reason_for_answer(const struct debug_info *info, struct symbols *symbols,
                                const struct answer *answer)
{
    if (answer->reason.kind == REASON_DWO_FILE_ABSENT)
        return answer->reason;
    if (!frames_have_line(&answer->frames))
        return reason_for_no_line(info, symbols, answer);
    if (is_absent(&info->supplement))
        for (size_t i = 0; i < answer->frames.count; i++)
            if (!answer->frames.items[i].function)
                return concerning(&info->supplement, REASON_DWZ_FILE_ABSENT);
    return answer->reason;
}
