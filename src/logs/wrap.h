/* Recognises a frame that a terminal or a mail program has broken over two lines. */
#ifndef LOGS_WRAP_H
#define LOGS_WRAP_H

#include "logs/text.h"

/* `line` has frames. If `next` is the rest of it, this returns what to put between the two, and
 * takes a mail's quoting marks off `next`. Otherwise it returns NULL. */
const char *wrap_find_joint(struct text line, struct text *next);

/* Quoted-printable ends all but the last part of a long line with "=". Returns the suffix of
 * `above` that contains the earlier parts of `line`, or an empty text. */
struct text wrap_find_soft_parts(struct text above, struct text line);

#endif
