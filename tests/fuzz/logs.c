/* Fuzzes the recognisers of frames in logs. */
#include "base/arena.h"
#include "base/query.h"
#include "fuzz.h"
#include "logs/scanner.h"

#include <stdlib.h>
#include <string.h>

static void check_frame(const struct query *frame)
{
    fuzz_touch(frame->file);
    fuzz_touch(frame->symbol);
    fuzz_require((frame->form == FORM_SYMBOL) == (frame->symbol != NULL));
    fuzz_require((frame->owner == OWNER_FILE || frame->owner == OWNER_ARCHIVE_MEMBER ||
                  frame->owner == OWNER_KERNEL_MODULE) == (frame->file != NULL));
    fuzz_require(!frame->build_id || !frame->build_id[strspn(frame->build_id, "0123456789abcdef")]);
}

static void check_line(struct log_scanner *scanner, const uint8_t *data, size_t size)
{
    /* A block of its own lets the sanitizer see a read beyond either end. */
    char *text = memcpy(malloc(size ? size : 1), data, size);
    struct arena arena = {0};
    struct scanned_line line = log_scanner_scan(scanner, text, size, &arena);
    free(text);
    for (size_t i = 0; i < line.frame_count; i++)
        check_frame(&line.frames[i]);
    fuzz_require(!line.kernel_release || !strchr(line.kernel_release, '/'));
    arena_free(&arena);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct log_scanner *scanner = log_scanner_create();
    for (size_t start = 0, end = 0; end <= size; end++) {
        if (end == size || data[end] == '\n') {
            check_line(scanner, data + start, end - start);
            start = end + 1;
        }
    }
    log_scanner_free(scanner);
    return 0;
}
