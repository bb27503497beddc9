/* ISA-L, which inflates and computes checksums about twice as fast as zlib. Loading it takes a
 * tenth of a short run's time, so it is loaded on first need. */
#ifndef BASE_ISAL_H
#define BASE_ISAL_H

#include <config.h>

#ifdef HAVE_ISAL
#include <isa-l/crc.h>
#include <isa-l/igzip_lib.h>

#define ISAL_FUNCTIONS(X)                                                                          \
    X(crc32_gzip_refl) X(isal_adler32) X(isal_inflate) X(isal_inflate_init) X(isal_inflate_set_dict)

struct isal {
#define ISAL_MEMBER(function) __typeof__(function) *(function);
    ISAL_FUNCTIONS(ISAL_MEMBER)
};

/* Thread-safe. Returns NULL if the library cannot be loaded, as in the static program. */
const struct isal *isal_load(void);
#endif

#endif
