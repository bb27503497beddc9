/* Undoes what terminals and web pages add to text that people copy from them. */
#ifndef BASE_SAVED_TEXT_H
#define BASE_SAVED_TEXT_H

#include <stddef.h>

/* Both return the new length, which is no greater. They may work in place. */

/* Leaves out colour codes and other control sequences. */
size_t saved_text_drop_escapes(char *to, const char *from, size_t length);

/* Replaces no-break and other Unicode spaces with ASCII ones, and drops zero-width ones. */
size_t saved_text_plain_blanks(char *to, const char *from, size_t length);

#endif
