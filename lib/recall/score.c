#include "lib/recall/score.h"

#include <math.h>

#include "lib/text/dot.h"

/* Points for the share of the query that is found: */
static const float OWN = 1.4f;         /* in the passage */
static const float IN_CONTEXT = 3.9f;  /* in it or its neighbours */
static const float IN_QUESTION = 1.9f; /* in the question that it answers */
static const float TWO_BEFORE = 1.2f;
static const float AFTER = 0.55f;
static const float IN_SITTING = 2.7f; /* at the best place of that thread and day */

static const float COSINE = 1.8f; /* of its sketch and the query's */

/* Points for cues: */
static const float SPEAKER = 2.5f; /* the query names its speaker and no other */
static const float ON_DAY = 5.0f;
static const float SOON_AFTER_DAY = 3.0f;
static const float SAYS_WHEN = 1.6f; /* and the query asks when */

/* Points whatever the query: */
static const float PER_LOG_TERMS = 0.3f;
static const float OF_SELF = 0.5f;
static const float OF_TIME = 0.4f;
static const float ENDS_ASKING = -0.4f;
static const float KIND[] = { [RECALL_FACT] = 2.5f, [RECALL_TOOL] = -0.5f, [RECALL_CHUNK] = 0 };

/* Age costs up to this many points, so an old exact match still beats a new loose one. */
static const float OLDEST = 0.7f;

static const float ROUGH_MATCH = 7.0f;
static const float LEAST_RELEVANT = 0.2f;

int8_t score_prior(enum recall_kind kind, const struct analysed_passage *passage)
{
    float prior = KIND[kind];

    if (kind == RECALL_MESSAGE)
        prior += PER_LOG_TERMS * logf(1 + (float)MIN(passage->term_count, 40)) +
                 (passage->traits & TRAIT_OF_SELF ? OF_SELF : 0) +
                 (passage->traits & TRAIT_OF_TIME ? OF_TIME : 0) +
                 (passage->traits & TRAIT_ENDS_ASKING ? ENDS_ASKING : 0);
    return (int8_t)(prior * PRIOR_STEPS);
}

/* Matched weight is divided by the root of the query's, so that a long query that is half matched
 * counts for more than a short one, but not for as much more as it is longer. */
struct scorer scorer_for(const struct matches *matches, const struct query *query,
                         const struct recall_query *asked)
{
    bool decays = asked->half_life > 0 && asked->half_life != NEVER;

    return (struct scorer){
        .index = matches->index,
        .query = query,
        .per_step = matches->step_weight / (3 * sqrtf(MAX(query->total_weight, 1e-3f))),
        .today = instant_day(asked->now),
        .half_lives_a_day = decays ? (float)DAY / (float)asked->half_life : 0,
    };
}

static float day_cue(const struct named_days *days, int64_t day)
{
    float cue = 0;

    for (const struct day_span *span = days->spans; span < days->spans + days->count; span++)
        if (day >= span->first && day <= span->last + DAYS_TOLD_LATER)
            cue = MAX(cue, day <= span->last ? ON_DAY : SOON_AFTER_DAY);
    return cue;
}

/* A fact has no speaker, and may be about the one who is named. */
static inline float cues(const struct query *query, const struct tally *tally)
{
    bool spoken = (tally->speaker == query->speaker) | !!(tally->marks & MARK_ALONE);
    bool dated = tally->marks & (TRAIT_OF_TIME | MARK_ALONE);

    return (float)tally->prior / PRIOR_STEPS + SPEAKER * (float)(query->names_speaker & spoken) +
           SAYS_WHEN * (float)(query->asks_when & dated) + day_cue(&query->days, tally->day);
}

void score_roughly(const struct scorer *scorer, const struct matches *matches,
                   uint8_t *restrict out)
{
    const struct tally *tallies = scorer->index->tallies;
    const uint32_t *touched = scorer->index->touched;
    float per_step = ROUGH_MATCH * scorer->per_step;

    for (size_t i = 0; i < matches->count; i++) {
        const struct tally *tally = &tallies[touched[i]];
        float score = 1 + per_step * (float)tally->own + cues(scorer->query, tally);

        out[i] = (uint8_t)MIN((int)(score * ROUGH_STEPS), UINT8_MAX);
    }
}

static float own_share(const struct scorer *scorer, const struct tally *tally)
{
    return scorer->per_step * (float)tally->own;
}

bool score_is_relevant(const struct scorer *scorer, uint32_t slot)
{
    const struct tally *tally = &scorer->index->tallies[slot];

    return own_share(scorer, tally) >= LEAST_RELEVANT ||
           day_cue(&scorer->query->days, tally->day) > 0;
}

/* Each word counts where it is strongest: whole here, 3/4 in the message before, and 5/8 in the
 * other three around. */
static float share_in_context(const struct scorer *scorer, const struct tally *tally)
{
    const struct tally *tallies = scorer->index->tallies;
    const struct tally *before = &tallies[tally->before], *after = &tallies[tally->after];
    const uint8_t *earlier = tallies[before->before].lanes, *later = tallies[after->after].lanes;
    uint32_t sum = 0;

    for (size_t lane = 0; lane < LANES; lane++) {
        uint8_t near = before->lanes[lane] - before->lanes[lane] / 4;
        uint8_t far = MAX(MAX(earlier[lane], later[lane]), after->lanes[lane]);

        far = far / 2 + far / 8;
        sum += MAX(MAX(near, far), tally->lanes[lane]);
    }
    return scorer->per_step * (float)sum;
}

/* What stands alone is scored as if its neighbours matched as well as it does. */
static float from_neighbours(const struct scorer *scorer, const struct tally *tally)
{
    const struct tally *tallies = scorer->index->tallies, *before = &tallies[tally->before];

    if (tally->marks & MARK_ALONE)
        return (IN_QUESTION + TWO_BEFORE + AFTER) * own_share(scorer, tally);
    return IN_QUESTION * (float)(before->marks & TRAIT_ASKS) * own_share(scorer, before) +
           TWO_BEFORE * own_share(scorer, &tallies[before->before]) +
           AFTER * own_share(scorer, &tallies[tally->after]);
}

static float cosine(const struct scorer *scorer, const struct passage *passage)
{
    return (float)dot_product(scorer->query->sketch, passage->sketch, SKETCH_DIMS) /
           (SKETCH_LENGTH * SKETCH_LENGTH);
}

static float decay(const struct scorer *scorer, const struct tally *tally)
{
    float half_lives = (float)MAX(scorer->today - tally->day, 0) * scorer->half_lives_a_day;

    return OLDEST * (1 - exp2f(-MIN(half_lives, 30)));
}

enum { SITTING_SLOTS = 512 };

/* The best share in each sitting. With more sittings than slots, the later ones go without. */
struct sittings {
    struct sitting {
        uint32_t hash;
        float best;
    } slots[SITTING_SLOTS];
};

static struct sitting *find_sitting(struct sittings *sittings, uint32_t hash)
{
    size_t at = hash % SITTING_SLOTS;

    for (size_t tries = 0; tries < 8; tries++, at = (at + 1) % SITTING_SLOTS)
        if (!sittings->slots[at].hash || sittings->slots[at].hash == hash) {
            sittings->slots[at].hash = hash;
            return &sittings->slots[at];
        }
    return NULL;
}

void score_all(const struct scorer *scorer, struct candidate *candidates, size_t count)
{
    const struct recall_index *index = scorer->index;
    struct sittings sittings = { 0 };

    for (struct candidate *candidate = candidates; candidate < candidates + count; candidate++) {
        const struct tally *tally = &index->tallies[candidate->slot];
        const struct passage *passage = &index->passages[candidate->slot];
        struct sitting *sitting = find_sitting(&sittings, passage->sitting);

        candidate->in_context = share_in_context(scorer, tally);
        candidate->score = OWN * own_share(scorer, tally) + IN_CONTEXT * candidate->in_context +
                           from_neighbours(scorer, tally) + COSINE * cosine(scorer, passage) +
                           cues(scorer->query, tally) -
                           (passage->item->timeless ? 0 : decay(scorer, tally));
        if (sitting && !(tally->marks & MARK_ALONE))
            sitting->best = MAX(sitting->best, candidate->in_context);
    }
    for (struct candidate *candidate = candidates; candidate < candidates + count; candidate++) {
        struct sitting *sitting = find_sitting(&sittings, index->passages[candidate->slot].sitting);
        bool alone = index->tallies[candidate->slot].marks & MARK_ALONE;

        candidate->score +=
            IN_SITTING * MAX(sitting && !alone ? sitting->best : 0, candidate->in_context);
    }
}
