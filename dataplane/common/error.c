#include "common/error.h"

#include <stdarg.h>
#include <stdio.h>

void pb_error_set(struct pb_error *error, enum pb_error_kind kind, const char *fix,
                  const char *cause_format, ...)
{
    if (error->kind != PB_ERROR_NONE)
        return;
    error->kind = kind;
    snprintf(error->fix, sizeof(error->fix), "%s", fix);

    va_list arguments;
    va_start(arguments, cause_format);
    vsnprintf(error->cause, sizeof(error->cause), cause_format, arguments);
    va_end(arguments);
}
