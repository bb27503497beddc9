/* Defines USE_ISAL if ISA-L inflates and computes checksums. zlib does the same more slowly, for
 * machines that lack ISA-L and for the static program, as Debian has no static ISA-L. */
#ifndef BASE_ISAL_H
#define BASE_ISAL_H

#include <config.h>

#if defined HAVE_LIBISAL && !defined STATIC_PROGRAM
#define USE_ISAL
#endif

#endif
