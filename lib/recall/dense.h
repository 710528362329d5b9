/* lib/recall/dense.h - How near each item's embedding is to the query's.
 *
 * Models differ in what a cosine means, so one counts by how far it stands out from the user's
 * others. An item without a vector counts as ordinary.
 */
#pragma once

#include "lib/recall/index.h"
#include "lib/recall/ranking.h"

/* `{ 0 }` where the query has no embedding. */
struct dense {
    float *standing;        /* by an item's first slot, in standard deviations */
    struct ranking nearest; /* those slots that stand out, not yet sorted */
    float relevant_from;    /* the least standing that shows, alone, that an item is relevant */
};

FALLIBLE dense_measure(const struct recall_index *index, const struct recall_query *query,
                       struct arena *arena, struct dense *out);

/* The points that it adds to a passage's score. */
float dense_points(const struct dense *dense, const struct recall_index *index, uint32_t slot);

bool dense_is_relevant(const struct dense *dense, const struct recall_index *index, uint32_t slot);
