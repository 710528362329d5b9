/* lib/summary/quotes.h - Tells which messages a rendered summary has word for word.
 *
 * Ownership: the lines borrow from the block. Threads: any.
 */
#pragma once

#include "lib/base/arena.h"

struct quotes {
    str *lines;
    size_t count, capacity;
};

FALLIBLE quotes_read(str block, struct arena *arena, struct quotes *out);

/* `speaker` is the message's name, or else its role. */
bool quotes_hold(const struct quotes *quotes, str speaker, str text);
