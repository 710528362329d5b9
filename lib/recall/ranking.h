/* lib/recall/ranking.h - Puts the best of many first, in time linear in their number.
 *
 * Every search sorts several times over, and qsort's comparisons would cost more than the rest.
 */
#pragma once

#include "lib/base/arena.h"

struct ranked {
    uint64_t key; /* higher is better */
    uint32_t value;
};

struct ranking {
    struct ranked *items, *spare;
    size_t count;
};

/* Empty, with room for `capacity` items. */
FALLIBLE ranking_new(size_t capacity, struct arena *arena, struct ranking *out);

static inline void ranking_add(struct ranking *ranking, uint64_t key, size_t value)
{
    ranking->items[ranking->count++] = (struct ranked){ key, (uint32_t)value };
}

/* Of the items from index `from` on, puts the best `wanted` first and in order. It is stable. */
void ranking_sort(struct ranking *ranking, size_t from, size_t wanted);
