/* Prints answers, as GNU's text or as JSON Lines. */
#ifndef CLI_PRINTER_H
#define CLI_PRINTER_H

#include "cli/options.h"
#include "cli/output.h"
#include "cli/request.h"

struct printer {
    struct format format;
    const struct object *object;
    unsigned address_digits;
    struct table demangled; /* by the address of the mangled name */
    struct arena arena;
    struct output output;
};

/* The printer must start zeroed. */
void printer_open(struct printer *printer, struct format format, const struct object *object);
void printer_close(struct printer *printer);

void printer_print(struct printer *printer, const struct request *request,
                   const struct frames *frames);

#endif
