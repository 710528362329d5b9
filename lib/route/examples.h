/* lib/route/examples.h - Texts grouped by intent, as a JSON object of lists gives them. */
#pragma once

#include "lib/base/arena.h"

enum { EXAMPLES_INTENT_LIMIT = 1000, EXAMPLES_TEXT_LIMIT = 100000 };

/* Stands in place of an intent's name, over texts that belong to no intent. */
#define OFF_TOPIC "(none)"

struct example_group {
    str name;
    str *texts;
    size_t count;
};

/* Sorted by name, and each group by text, so that the order in the file changes nothing. */
struct examples {
    struct example_group *intents;
    size_t intent_count;
    struct example_group off_topic;
};

/* The fault names the intent and the item, or has the `offset` of a mistake in the JSON. */
FALLIBLE examples_parse(str json, struct arena *arena, struct examples *out);
