#include "index/format.h"

#include "base/checksum.h"

uint32_t index_checksum(const uint8_t *bytes, size_t size)
{
    return checksum_crc32(0, bytes, size);
}
