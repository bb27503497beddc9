#include "cli/output.h"

#include "base/vec.h"
#include "cli/characters.h"
#include "cli/diag.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

enum { BUFFER_SIZE = 64 << 10 };

void output_init(struct output *output)
{
    static char buffer[BUFFER_SIZE];
    *output =
        (struct output){buffer, .capacity = sizeof buffer, .is_terminal = isatty(STDOUT_FILENO)};
}

static void write_all(struct output *output, const char *bytes, size_t count)
{
    size_t done = output->keep_alive && count > 0 ? keep_alive_end(output->keep_alive) : 0;
    while (done < count) {
        ssize_t size = write(STDOUT_FILENO, bytes + done, count - done);
        if (size >= 0)
            done += (size_t)size;
        else if (errno == EAGAIN)
            poll(&(struct pollfd){.fd = STDOUT_FILENO, .events = POLLOUT}, 1, -1);
        else if (errno == EPIPE) /* The reader has left, and SIGPIPE is ignored. */
            _exit(EXIT_FAILURE);
        else if (errno != EINTR)
            diag_fatal("cannot write the output: %s", strerror(errno));
    }
}

void output_flush(struct output *output)
{
    write_all(output, output->buffer, output->used);
    output->used = 0;
}

void output_expect_much(struct output *output)
{
    if (!output->has_grown_pipe)
        fcntl(STDOUT_FILENO, F_SETPIPE_SZ, PIPE_SIZE);
    output->has_grown_pipe = true;
}

void output_block(struct output *output, const char *bytes, size_t size)
{
    if (size < BUFFER_SIZE / 4 || output->grows) {
        output_bytes(output, bytes, size);
        return;
    }
    output_expect_much(output);
    output_flush(output);
    write_all(output, bytes, size);
}

void output_overflow(struct output *output, const char *bytes, size_t size)
{
    if (output->grows)
        output->buffer = vec_grow(output->buffer, &output->capacity, output->used + size, 1);
    output->has_overflowed = output->is_draft;
    while (size > 0 && !output->is_draft) {
        if (output->used == output->capacity)
            output_flush(output);
        size_t part = MIN(size, output->capacity - output->used);
        memcpy(output->buffer + output->used, bytes, part);
        output->used += part;
        bytes += part;
        size -= part;
    }
}

static void show_on_terminal(struct output *output, const char *name)
{
    for (const char *end = name + strlen(name); name < end;) {
        struct character character = character_at(name, (size_t)(end - name));
        for (const char *next = name + character.size; name < next; name++) {
            if (!character.is_control || *name == '\t') {
                output_bytes(output, name, 1);
            } else if (*name == '\n') {
                output_string(output, "\\n");
            } else {
                output_string(output, "\\x");
                output_hex(output, (unsigned char)*name, 2);
            }
        }
    }
}

void output_name(struct output *output, const char *name)
{
    if (output->is_terminal) {
        show_on_terminal(output, name);
        return;
    }
    for (;;) {
        const char *end = strchrnul(name, '\n');
        output_bytes(output, name, (size_t)(end - name));
        if (!*end)
            return;
        output_string(output, "\\n");
        name = end + 1;
    }
}

void output_decimal(struct output *output, uint64_t number)
{
    char digits[sizeof "18446744073709551615"];
    size_t first = sizeof digits;
    do {
        digits[--first] = (char)('0' + number % 10);
        number /= 10;
    } while (number > 0);
    output_bytes(output, digits + first, sizeof digits - first);
}

void output_hex(struct output *output, uint64_t number, unsigned digits)
{
    char text[2 * sizeof number];
#pragma GCC unroll 16
    for (size_t i = sizeof text; i-- > 0; number >>= 4)
        text[i] = "0123456789abcdef"[number & 0xf];
    output_bytes(output, text + sizeof text - digits, digits);
}

void output_short_hex(struct output *output, uint64_t number)
{
    unsigned digits = 1;
    for (uint64_t rest = number >> 4; rest != 0; rest >>= 4)
        digits++;
    output_string(output, "0x");
    output_hex(output, number, digits);
}
