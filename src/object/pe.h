/* The facts in a PE file's headers that libbfd's public interface does not give. */
#ifndef OBJECT_PE_H
#define OBJECT_PE_H

#include "base/image.h"

#include <stdbool.h>
#include <stdint.h>

/* Returns false for a COFF file that is no PE image. */
bool pe_image_base(const struct image *image, uint64_t *base);

/* Returns the size in memory of a PE image's section, counted from 1, or else 0. */
uint32_t pe_virtual_size(const struct image *image, unsigned section_number);

#endif
