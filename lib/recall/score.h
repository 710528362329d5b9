/* lib/recall/score.h - What makes a passage likely to be wanted, and by how much.
 *
 * A score is a sum of weighted signals, and reads as the logarithm of odds: one point more is e
 * times as likely. A further signal, such as a dense embedding's cosine, is one more term in
 * score_all.
 */
#pragma once

#include "lib/recall/match.h"

/* For a tally. */
int8_t score_prior(enum recall_kind kind, const struct analysed_passage *passage);

struct scorer {
    const struct recall_index *index;
    const struct query *query;
    float per_step; /* from a lane's steps to a share of the query */
    int64_t today;
    float half_lives_a_day;
};

struct scorer scorer_for(const struct matches *matches, const struct query *query,
                         const struct recall_query *asked);

/* The touched passages' scores from their own tallies alone, in ROUGH_STEPS to the point. */
enum { ROUGH_STEPS = 12 };
void score_roughly(const struct scorer *scorer, const struct matches *matches, uint8_t *out);

/* Whether the passage on its own shows that the memory has something on the query. It is the one
 * absolute test: every other comparison is between passages. */
bool score_is_relevant(const struct scorer *scorer, uint32_t slot);

struct candidate {
    uint32_t slot;
    float in_context; /* the share of the query that it and its neighbours have */
    float score;
};

void score_all(const struct scorer *scorer, struct candidate *candidates, size_t count);
