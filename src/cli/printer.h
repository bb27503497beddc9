/* Prints answers, as GNU's text or as JSON Lines. */
#ifndef CLI_PRINTER_H
#define CLI_PRINTER_H

#include "base/answer.h"
#include "cli/options.h"
#include "cli/output.h"
#include "cli/request.h"
#include "symbolize/module.h"

struct printer {
    struct format format;
    struct output output;
};

void printer_init(struct printer *printer, struct format format);

/* The frames are from `module`. */
void printer_print(struct printer *printer, struct module *module, const struct request *request,
                   const struct frames *frames);

#endif
