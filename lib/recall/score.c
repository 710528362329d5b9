#include "lib/recall/score.h"

#include <math.h>

#include "lib/text/dot.h"

/* Points for the share of the query that is found: */
static const float OWN = 1.4f;         /* in the passage */
static const float IN_CONTEXT = 3.9f;  /* in it or its neighbours */
static const float IN_QUESTION = 1.9f; /* in the question that it answers */
static const float TWO_BEFORE = 1.2f;
static const float AFTER = 0.55f;
static const float IN_SITTING = 2.0f; /* at the best place of that thread and day */
static const float ROUGHLY = 12.0f;   /* in the passage, standing in for all of these */

static const float COSINE = 1.5f; /* of its sketch and the query's */

/* Points for cues: */
static const float SPEAKER = 2.0f; /* the query names its speaker and no other */
static const float ON_DAY = 4.0f;
static const float SOON_AFTER_DAY = 3.0f;
static const float SAYS_WHEN = 1.6f; /* and the query asks when */

/* Points whatever the query: */
static const float OF_SELF = 0.5f;
static const float OF_TIME = 0.4f;
static const float ENDS_ASKING = -0.4f;
static const float FACT = 2.0f; /* more than the wording of any message earns */
static const float TOOL = -0.5f;

/* Age costs up to this many points, so an old exact match still beats a new loose one. */
static const float OLDEST = 0.7f;

/* Relevance is about 1 where a passage has the whole of a query of one rare word. The more messages
 * there are, the better the best match that chance alone gives, so their floor rises. */
static const float LEAST_RELEVANCE = 0.36f;
static const float MOST_RAISED = 0.28f;
static const float RAISED_AT = 500;
static const float RELEVANCE_OF_COSINE = 0.5f;
static const float CUE_AS_WORDS = 2.0f;
static const float IN_COMPANY = 0.5f; /* of the floor, for a message beside one that is proof */

enum { ROUGH_STEPS = 8, ROUGH_SHIFT = 16 };

int8_t score_prior(enum recall_kind kind, const struct analysed_passage *passage)
{
    float prior = kind == RECALL_FACT ? FACT : kind == RECALL_TOOL ? TOOL : 0;

    if (kind == RECALL_MESSAGE)
        prior = (passage->traits & TRAIT_OF_SELF ? OF_SELF : 0) +
                (passage->traits & TRAIT_OF_TIME ? OF_TIME : 0) +
                (passage->traits & TRAIT_ENDS_ASKING ? ENDS_ASKING : 0);
    return (int8_t)(prior * PRIOR_STEPS);
}

/* Matched weight is divided by a root of the query's, so that a long query that is half matched
 * counts for more than a short one, but not for as much more as it is longer. */
struct scorer scorer_for(const struct matches *matches, const struct query *query,
                         const struct recall_query *asked)
{
    const struct recall_index *index = matches->index;
    bool decays = asked->half_life > 0 && asked->half_life != NEVER;
    float total = MAX(query->total_weight, 1e-3f), substance = MAX(query->total_substance, 1e-3f);
    /* The words that the sketch knows nothing of count by their own match instead. */
    float of_cosine = RELEVANCE_OF_COSINE * query->known_substance / substance;
    float of_whole = sqrtf(sqrtf(substance)) + RELEVANCE_OF_COSINE - of_cosine;
    float crowding = MIN(logf(1 + (float)index->passage_count / 10) / logf(RAISED_AT / 10), 1);
    struct scorer scorer = {
        .index = index,
        .query = query,
        .share_a_step = matches->step_weight / (3 * sqrtf(total)),
        .today = instant_day(asked->now),
        .half_lives_a_day = decays ? (float)DAY / (float)asked->half_life : 0,
        .relevance_a_step = matches->step_weight / total * of_whole,
        .relevance_a_cue = CUE_AS_WORDS * powf(substance + CUE_AS_WORDS, -0.75f),
        .relevance_of_cosine = of_cosine,
        .least_relevance = LEAST_RELEVANCE + MOST_RAISED * crowding,
    };

    for (size_t lane = 0; lane < query->word_count; lane++)
        if (query->words[lane].telling)
            scorer.telling_steps[lane] = match_steps(matches, query->words[lane].weight);
    return scorer;
}

static float day_cue(const struct named_days *days, int64_t day)
{
    float cue = 0;

    for (const struct day_span *span = days->spans; span < days->spans + days->count; span++)
        if (day >= span->first && day <= span->last + DAYS_TOLD_LATER)
            cue = MAX(cue, day <= span->last ? ON_DAY : SOON_AFTER_DAY);
    return cue;
}

static bool is_of_speaker(const struct query *query, const struct tally *tally)
{
    return query->names_speaker & (tally->speaker == query->speaker);
}

/* A fact has no speaker, and may be about the one who is named. */
static float wording_cues(const struct query *query, bool of_speaker, uint8_t marks)
{
    bool alone = marks & MARK_ALONE, dated = marks & TRAIT_OF_TIME;

    return SPEAKER * (float)(of_speaker | (query->names_speaker & alone)) +
           SAYS_WHEN * (float)(query->asks_when & (dated | alone));
}

static int32_t roughen(float points)
{
    return (int32_t)(points * ROUGH_STEPS * (1 << ROUGH_SHIFT));
}

/* This loop sees every passage that matches at all, so it keeps to integers and small tables. */
void score_roughly(const struct scorer *scorer, const struct matches *matches,
                   uint8_t *restrict out, uint32_t counts[UINT8_MAX + 1])
{
    enum { CUED = TRAIT_OF_TIME | MARK_ALONE };
    const struct query *query = scorer->query;
    const struct tally *tallies = scorer->index->tallies;
    const uint32_t *touched = scorer->index->touched;
    int32_t per_step = roughen(ROUGHLY * scorer->share_a_step), cues[CUED + 2], of_day = 0,
            day = -1;
    int32_t speaker = query->names_speaker ? query->speaker : -1;
    bool dated = query->days.count;

    _Static_assert(!(CUED & 1), "the lowest bit is free for the speaker");
    for (uint8_t marks = 0; marks < COUNT_OF(cues); marks++)
        if (!(marks & ~(CUED | 1)))
            cues[marks] = roughen(1 + wording_cues(query, marks & 1, marks));

    for (size_t i = 0, count = matches->count; i < count; i++) {
        const struct tally *tally = &tallies[touched[i]];

        if (dated && tally->day != day)
            of_day = roughen(day_cue(&query->days, day = tally->day));

        int32_t score = per_step * tally->own + roughen(1.0f / PRIOR_STEPS) * tally->prior +
                        cues[(tally->marks & CUED) | (tally->speaker == speaker)] + of_day;
        counts[out[i] = (uint8_t)MIN(score >> ROUGH_SHIFT, UINT8_MAX)]++;
    }
}

static float cosine_of(const struct scorer *scorer, uint32_t slot)
{
    return (float)dot_product(scorer->query->sketch, scorer->index->passages[slot].sketch,
                              SKETCH_DIMS) /
           (SKETCH_LENGTH * SKETCH_LENGTH);
}

/* A named speaker or day accounts for part of the query, as its words do. */
static float relevance(const struct scorer *scorer, uint32_t steps, float cosine, bool cued)
{
    return scorer->relevance_a_step * (float)steps + scorer->relevance_of_cosine * cosine +
           scorer->relevance_a_cue * (float)cued;
}

static bool has_telling_word(const struct scorer *scorer, const struct tally *tally)
{
    uint8_t found = 0;

    for (size_t lane = 0; lane < LANES; lane++)
        found |= (tally->lanes[lane] == scorer->telling_steps[lane]) & (tally->lanes[lane] != 0);
    return found;
}

bool score_is_proof(const struct scorer *scorer, uint32_t slot)
{
    const struct tally *tally = &scorer->index->tallies[slot];
    bool cued =
        is_of_speaker(scorer->query, tally) || day_cue(&scorer->query->days, tally->day) > 0;

    return has_telling_word(scorer, tally) ||
           relevance(scorer, tally->own, cosine_of(scorer, slot), cued) >=
               (tally->marks & MARK_ALONE ? LEAST_RELEVANCE : scorer->least_relevance);
}

/* Each word counts where it is strongest: whole here, 3/4 in the message before, and 5/8 in the
 * other three around. */
static uint32_t steps_in_context(const struct tally *tallies, const struct tally *tally)
{
    const struct tally *before = &tallies[tally->before], *after = &tallies[tally->after];
    const uint8_t *earlier = tallies[before->before].lanes, *later = tallies[after->after].lanes;
    uint16_t sum = 0;

    for (size_t lane = 0; lane < LANES; lane++) {
        uint8_t near = before->lanes[lane] - before->lanes[lane] / 4;
        uint8_t far = MAX(earlier[lane], later[lane]);

        far = MAX(far, after->lanes[lane]);
        far = far / 2 + far / 8;
        near = MAX(near, far);
        near = MAX(near, tally->lanes[lane]);
        sum += near;
    }
    return sum;
}

/* What stands alone is scored as if its neighbours matched as well as it does. */
static float weighted_steps_around(const struct tally *tallies, const struct tally *tally)
{
    const struct tally *before = &tallies[tally->before];

    if (tally->marks & MARK_ALONE)
        return (IN_QUESTION + TWO_BEFORE + AFTER + IN_SITTING) * (float)tally->own;
    return IN_QUESTION * (float)((before->marks & TRAIT_ASKS) * before->own) +
           TWO_BEFORE * (float)tallies[before->before].own +
           AFTER * (float)tallies[tally->after].own;
}

/* What the candidates of one thread and day have in common. */
struct sitting {
    uint32_t hash; /* never 0 */
    uint32_t best_steps;
    float day_cue, decay;
};

/* Once three quarters are taken, any further sitting goes without its best. */
enum { SITTING_SLOTS = 256, NO_SITTING = SITTING_SLOTS };

struct sittings {
    struct sitting slots[SITTING_SLOTS + 1];
    size_t count;
};

static uint16_t find_sitting(const struct scorer *scorer, struct sittings *sittings, uint32_t slot)
{
    uint32_t hash = scorer->index->passages[slot].sitting | UINT32_C(1) << 31;
    uint16_t at = hash % SITTING_SLOTS, day = scorer->index->tallies[slot].day;

    for (; sittings->slots[at].hash; at = (at + 1) % SITTING_SLOTS)
        if (sittings->slots[at].hash == hash)
            return at;
    if (sittings->count++ >= SITTING_SLOTS * 3 / 4)
        at = NO_SITTING;

    float half_lives = (float)MAX(scorer->today - day, 0) * scorer->half_lives_a_day;
    sittings->slots[at] = (struct sitting){ .hash = hash,
                                            .day_cue = day_cue(&scorer->query->days, day),
                                            .decay = OLDEST * (1 - exp2f(-MIN(half_lives, 30))) };
    return at;
}

static void score_one(const struct scorer *scorer, struct sitting *sitting,
                      struct candidate *candidate)
{
    const struct tally *tallies = scorer->index->tallies, *tally = &tallies[candidate->slot];
    uint32_t in_context = steps_in_context(tallies, tally);
    float cosine = cosine_of(scorer, candidate->slot);
    bool of_speaker = is_of_speaker(scorer->query, tally);
    float steps = OWN * (float)tally->own + IN_CONTEXT * (float)in_context +
                  weighted_steps_around(tallies, tally);

    candidate->score = scorer->share_a_step * steps + COSINE * cosine +
                       (float)tally->prior / PRIOR_STEPS +
                       wording_cues(scorer->query, of_speaker, tally->marks) + sitting->day_cue -
                       (scorer->index->passages[candidate->slot].timeless ? 0 : sitting->decay);
    if (tally->marks & MARK_ALONE) {
        candidate->relevant = score_is_proof(scorer, candidate->slot);
        candidate->sitting = NO_SITTING;
    } else {
        bool cued = of_speaker | (sitting->day_cue > 0);

        candidate->relevant =
            relevance(scorer, in_context, cosine, cued) >= IN_COMPANY * scorer->least_relevance ||
            has_telling_word(scorer, tally);
        sitting->best_steps = MAX(sitting->best_steps, in_context);
    }
}

void score_all(const struct scorer *scorer, struct candidate *candidates, size_t count)
{
    struct sittings sittings = { 0 };

    for (struct candidate *candidate = candidates; candidate < candidates + count; candidate++) {
        candidate->sitting = find_sitting(scorer, &sittings, candidate->slot);
        score_one(scorer, &sittings.slots[candidate->sitting], candidate);
    }
    sittings.slots[NO_SITTING].best_steps = 0;
    for (struct candidate *candidate = candidates; candidate < candidates + count; candidate++)
        candidate->score += IN_SITTING * scorer->share_a_step *
                            (float)sittings.slots[candidate->sitting].best_steps;
}
