#include "lib/base/fault.h"

#include <stdarg.h>
#include <stdio.h>

static _Thread_local struct fault current;

const struct fault *fault_current(void)
{
    return &current;
}

void fault_clear(void)
{
    if (current.field[0] || current.number_count)
        explicit_bzero(&current, sizeof current);
}

err fault_in(err failure, const char *format, ...)
{
    if (!failure.kind)
        return failure;

    char path[2 * sizeof current.field + 1];
    va_list args;

    va_start(args, format);
    (void)vsnprintf(path, sizeof current.field, format, args);
    va_end(args);

    size_t len = strlen(path);
    bool dotted = current.field[0] && current.field[0] != '[';

    (void)snprintf(path + len, sizeof path - len, "%s%s", dotted ? "." : "", current.field);
    (void)snprintf(current.field, sizeof current.field, "%.*s", (int)sizeof current.field - 1,
                   path);
    return failure;
}

void fault_number(const char *name, int64_t value)
{
    if (current.number_count == COUNT_OF(current.numbers))
        return;
    current.numbers[current.number_count].name = name;
    current.numbers[current.number_count++].value = value;
}
