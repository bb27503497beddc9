/* Fuzzes the splitting of input into lines, their parsing, and their quoting in JSON. */
#include "cli/gnu/syntax.h"
#include "cli/input.h"
#include "cli/json.h"
#include "cli/llvm/syntax.h"
#include "cli/output.h"
#include "fuzz.h"

#include <sys/mman.h>
#include <unistd.h>

static void check_llvm_query(struct line line)
{
    struct llvm_query query = llvm_query_parse(line, (struct llvm_file){0});
    struct llvm_file file = query.file;
    fuzz_require(!query.is_valid || file.length > 0);
    fuzz_require(!file.text ||
                 (file.text >= line.text && file.text + file.length <= line.text + line.length));
    llvm_query_parse(line, (struct llvm_file){"a.out", 5, false});
}

static void check_line(struct line line)
{
    check_llvm_query(line);
    struct gnu_query query = gnu_query_parse(&line);
    fuzz_require(query.word >= line.text &&
                 query.word + query.word_length <= line.text + line.length);

    static char text[64 << 10];
    struct output output = output_draft(&(struct output){0}, text, sizeof text);
    json_string(&output, line.text, line.length);
    for (size_t i = 0; i < output.used; i++)
        fuzz_require((unsigned char)output.buffer[i] >= ' ');
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    int descriptor = memfd_create("input", 0);
    fuzz_require(pwrite(descriptor, data, size, 0) == (ssize_t)size);
    size_t expected = size > 0 && data[size - 1] != '\n';
    for (size_t i = 0; i < size; i++)
        expected += data[i] == '\n';

    struct input input;
    input_open(&input, descriptor, INPUT_ADDRESSES);
    input.warned_of_returns = true;
    size_t count = 0;
    for (; input_next_batch(&input); count += input.lines.count)
        for (size_t i = 0; i < input.lines.count; i++)
            check_line(input.lines.items[i]);
    fuzz_require(count == expected);
    input_close(&input);
    close(descriptor);
    return 0;
}
