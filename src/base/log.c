#include "base/log.h"

#include <stdarg.h>
#include <stdio.h>

enum { MESSAGE_LIMIT = 8192 };

void log_message(const struct log_sink *sink, enum message_kind kind, const char *format, ...)
{
    if (!sink->write || (kind == MESSAGE_DETAIL && !sink->wants_details))
        return;
    char message[MESSAGE_LIMIT];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    sink->write(sink->context, kind, message);
}
