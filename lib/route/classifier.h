/* lib/route/classifier.h - A linear model over a text's mean word vector, its words and its word
 * pairs, which says which intent is likeliest; and a measure of whether any is near at all.
 *
 * Training is deterministic. Threads: any, once it is trained.
 */
#pragma once

#include "lib/route/features.h"

/* One int8 vector an intent, each with what a step of it is worth. */
struct rows {
    int8_t *values;
    float *steps;
};

struct classifier {
    size_t dims, intent_count;
    struct features features;
    float *centre; /* of all examples' meanings */
    struct rows weights, centroids;
};

/* A phrase as the model reads it, and the room to judge it in. */
struct evidence {
    float *meaning;  /* a unit vector */
    float *contrast; /* the same, seen from the centre */
    struct clue {
        struct feature *feature;
        float strength; /* the squares add up to 1, with those of the unseen */
    } * clues;
    size_t clue_count;
    int32_t *products;
    float *logits; /* by intent, and then hopeless ones up to a multiple of 32 */
    size_t logit_count;
};

/* For phrases of up to `term_count` terms. */
FALLIBLE evidence_new(const struct classifier *classifier, size_t term_count, struct arena *arena,
                      struct evidence *out);

/* Reads the phrase without the words whose bit, counted round 64, is set in `left_out`. */
void classifier_read(const struct classifier *classifier, const struct phrase *phrase,
                     uint64_t left_out, struct evidence *evidence);

/* Fills in the logits. */
void classifier_judge(const struct classifier *classifier, struct evidence *evidence);

/* From 0 to 1: how much the text is like the intent's examples, whatever other intents there are.
 */
float classifier_closeness(const struct classifier *classifier, const struct evidence *evidence,
                           uint32_t intent);

/* `classifier` starts with only `dims` and `intent_count`. What it gains lives in `arena`, but for
 * the features's table. Shuffles `samples`. */
FALLIBLE classifier_train(struct classifier *classifier, struct sample *samples,
                          size_t sample_count, struct arena *arena);
