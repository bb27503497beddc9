/* ESP-IDF's "Backtrace: PC:SP PC:SP" and "abort() was called at PC 0x400d1a2c". It has usually
 * stepped back in both, on Xtensa even from the crash site. */
#include "base/report.h"
#include "logs/producers.h"
#include "logs/reports.h"
#include "logs/rule.h"
#include "logs/text.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Reads a fixed width, because some releases put no blank between pairs. */
static bool take_word(struct text *text, uint64_t *value)
{
    enum { WIDTH = sizeof "0x12345678" - 1 };
    if (text_length(*text) < WIDTH)
        return false;
    struct text word = {text->start, text->start + WIDTH};
    text->start = word.end;
    return take_address(&word, value) && text_is_empty(word);
}

static bool take_pair(struct text *text, uint64_t *pc)
{
    uint64_t sp;
    take_while(text, is_blank);
    return take_word(text, pc) && take_literal(text, ":") && take_word(text, &sp);
}

/* Zero ends many stacks, and is no frame. */
static bool add_entry(struct log_line *line, uint64_t address)
{
    struct log_frame frame = {
        .producer = &producers[PRODUCER_ESP_IDF], .role = FRAME_RETURN, .address = address};
    return address != 0 && reports_add_frame(line->reports, frame, (struct frame_text){0});
}

static bool read_frames(struct log_line *line)
{
    struct text rest = line->text;
    uint64_t pc;
    if (take_through(&rest, "abort() was called at PC ", NULL))
        return take_address(&rest, &pc) && add_entry(line, pc);
    if (!take_through(&rest, "Backtrace:", NULL) || !take_pair(&rest, &pc))
        return false;
    reports_note_break(line->reports);
    do
        add_entry(line, pc);
    while (take_pair(&rest, &pc));
    return true;
}

const struct log_rule esp_idf_rule = {{CUE_BACKTRACE, CUE_PC}, .read = read_frames};
