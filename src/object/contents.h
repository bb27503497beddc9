/* The bytes of sections: mapped where possible, otherwise inflated or relocated. */
#ifndef OBJECT_CONTENTS_H
#define OBJECT_CONTENTS_H

#include "base/blob.h"
#include "base/cursor.h"
#include "base/layout.h"
#include "object/object.h"

#include <stdbool.h>

/* True if the file stores the section. Here and below, .zdebug_x counts as .debug_x. */
bool contents_exist(const struct object *object, const char *name);

/* Returns a blob that the object owns, or NULL if the section is absent or unusable. Sections of
 * the same name are concatenated. */
struct blob *contents_load(struct object *object, const char *name);

/* A cursor over the whole section, which is empty if there is none. */
struct cursor contents_cursor(struct object *object, const char *name);

/* A cursor over the bytes from a place to the end of its section, as they are stored. It is empty
 * if the place is nowhere, or the file is a debug file and has no such bytes. */
struct cursor contents_at(const struct object *object, struct place place);

#endif
