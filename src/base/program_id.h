/* Tells one build of this program from another. */
#ifndef BASE_PROGRAM_ID_H
#define BASE_PROGRAM_ID_H

#include "base/cursor.h"

/* Returns the bytes of the running program's build ID. There are none if it was linked without. */
struct cursor program_id(void);

#endif
