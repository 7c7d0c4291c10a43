#include "shardgen/error.h"

#include <stdarg.h>
#include <stdio.h>

sg_status sg_error_set(sg_error *error, sg_status status, const char *format, ...) {
    if (!error)
        return status;
    va_list args;
    va_start(args, format);
    error->status = status;
    vsnprintf(error->message, sizeof error->message, format, args);
    va_end(args);
    return status;
}
