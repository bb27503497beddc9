#include "cli/characters.h"

#include "base/compiler.h"
#include "base/memory.h"

#include <assert.h>
#include <iconv.h>
#include <limits.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>
#include <string.h>
#include <sys/param.h>

enum { LAST_CHARACTER = 0x10ffff };

static bool is_control(wchar_t code)
{
    static const struct {
        wchar_t first, last;
    } ranges[] = {
        {0, 0x1f},        {0x7f, 0x9f},     /* C0 and C1 */
        {0x61c, 0x61c},   {0x200e, 0x200f}, /* marks of direction */
        {0x2028, 0x202e}, {0x2066, 0x2069}, /* line breaks, overrides and isolates */
    };
    for (size_t i = 0; i < COUNT_OF(ranges); i++)
        if (code >= ranges[i].first && code <= ranges[i].last)
            return true;
    return false;
}

/* Returns how many bytes it took, or 0. Unlike mbrtowc, iconv needs no locale to be installed. */
static size_t decode(const char *text, size_t length, wchar_t *code)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static iconv_t decoder;
    pthread_mutex_lock(&lock);
    if (!decoder)
        decoder = iconv_open("WCHAR_T", "UTF-8");
    if ((intptr_t)decoder == -1)
        memory_exhausted();
    char *input = (char *)text;
    char *output = (char *)code;
    size_t left = MIN(length, MB_LEN_MAX);
    size_t room = sizeof *code;
    iconv(decoder, &input, &left, &output, &room);
    pthread_mutex_unlock(&lock);
    return room > 0 ? 0 : (size_t)(input - text);
}

static struct character classify(const char *text, size_t length)
{
    unsigned char byte = (unsigned char)*text;
    wchar_t code = byte;
    size_t size = byte > SCHAR_MAX ? decode(text, length, &code) : 1;
    if (size == 0) /* A terminal that is not in UTF-8 mode may take the byte as a C1 control. */
        return (struct character){REPLACEMENT_CHARACTER, 1, is_control(byte)};
    return (struct character){code > LAST_CHARACTER ? REPLACEMENT_CHARACTER : code, size,
                              is_control(code)};
}

/* A character, and the bytes that it was decoded from. */
union memo {
    uint64_t word;
    struct {
        uint32_t bytes;
        unsigned code : 24, size : 7, is_control : 1;
    };
};

/* A call of iconv for one character takes as long as printing a short path, and the same characters
 * come again and again. */
struct character character_at(const char *text, size_t length)
{
    assert(length > 0);
    enum { MEMO_BITS = 12 };
    static _Atomic uint64_t memos[1 << MEMO_BITS];
    uint32_t bytes = 0;
    if ((unsigned char)*text <= SCHAR_MAX)
        return classify(text, length);
    if (length >= sizeof bytes)
        memcpy(&bytes, text, sizeof bytes);
    else
        memcpy(&bytes, text, length);
    _Atomic uint64_t *slot = &memos[bytes * UINT32_C(0x9e3779b9) >> (32 - MEMO_BITS)];
    union memo memo = {atomic_load_explicit(slot, memory_order_relaxed)};
    if (memo.bytes == bytes)
        return (struct character){(wchar_t)memo.code, memo.size, memo.is_control};
    struct character character = classify(text, length);
    memo = (union memo){.bytes = bytes,
                        .code = (unsigned)character.code,
                        .size = character.size,
                        .is_control = character.is_control};
    /* iconv takes obsolete forms of five and six bytes, and the memo cannot tell those apart. */
    if (character.code != REPLACEMENT_CHARACTER)
        atomic_store_explicit(slot, memo.word, memory_order_relaxed);
    return character;
}
