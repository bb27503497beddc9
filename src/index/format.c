#include "index/format.h"

#include <isa-l/crc.h>

/* CRC-32C. ISA-L leaves the inversions to its caller. */
uint32_t index_checksum(const uint8_t *bytes, size_t size)
{
    return ~crc32_iscsi((uint8_t *)bytes, (int)size, UINT32_MAX);
}
