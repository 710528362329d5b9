/* lib/base/fault.h - The field and the sizes behind the calling thread's latest failure.
 *
 * They may quote the caller's own input, so they go back to that caller and never to a log.
 */
#pragma once

#include "lib/base/base.h"

struct fault {
    char field[320]; /* a path such as append[2].content; may end in cut UTF-8 */
    struct {
        const char *name;
        int64_t value;
    } numbers[8];
    size_t number_count;
};

const struct fault *fault_current(void);
void fault_clear(void);

/* Returns `failure`, having put a step in front of the field's path. Success passes through, so
 * `TRY(fault_in(read_item(...), "append[%zu]", i))` builds the path on the way out. */
FALLIBLE fault_in(err failure, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* `name` is a literal, and becomes a member of the problem document. */
void fault_number(const char *name, int64_t value);
