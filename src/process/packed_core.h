/* Unpacks the parts of a compressed core that we read. The whole can be far larger than memory. */
#ifndef PROCESS_PACKED_CORE_H
#define PROCESS_PACKED_CORE_H

#include "compress/decoder.h"

/* Returns a file in memory that has the core's size, its headers and notes, and the first page of
 * each binary, with holes between. Returns -1 and sets errno on failure. */
int packed_core_unpack(struct compressed input);

#endif
