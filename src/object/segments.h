/* Fills in a layout's segments. */
#ifndef OBJECT_SEGMENTS_H
#define OBJECT_SEGMENTS_H

#include "object/object.h"

/* The sections must have been described. */
void segments_describe(struct object *object);

#endif
