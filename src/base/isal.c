#include "base/isal.h"

#include "base/threads.h"

#include <dlfcn.h>
#include <stdbool.h>

#ifdef HAVE_ISAL
const struct isal *isal_load(void)
{
    static struct once tried;
    static struct isal isal;
    static bool is_complete;
    if (once_begin(&tried)) {
        void *library = dlopen("libisal.so.2", RTLD_LAZY);
        is_complete = library != NULL;
#define LOAD(function) is_complete = is_complete && (isal.function = dlsym(library, #function));
        ISAL_FUNCTIONS(LOAD)
        once_end(&tried);
    }
    return is_complete ? &isal : NULL;
}
#endif
