/* The facts in a PE file's headers that libbfd's public interface does not give. */
#ifndef OBJECT_PE_H
#define OBJECT_PE_H

#include "object/image.h"

#include <stdbool.h>
#include <stdint.h>

/* Returns false for a COFF file that is no PE image. */
bool pe_image_base(const struct image *image, uint64_t *base);

#endif
