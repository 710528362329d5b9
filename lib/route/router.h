/* lib/route/router.h - Picks an intent for a text, from examples. Immutable; threads: any. */
#pragma once

#include "lib/base/arena.h"

struct router;

enum route_reason { ROUTE_MATCH, ROUTE_LOW_CONFIDENCE, ROUTE_AMBIGUOUS_TIE, ROUTE_REASONS };

struct route_choice {
    str intent; /* absent unless matched */
    double score;
    enum route_reason reason;
    struct route_candidate {
        str intent;
        double score;
    } candidates[5];
    size_t candidate_count;
};

FALLIBLE router_choose(const struct router *router, str text, struct arena *arena,
                       struct route_choice *out);

const char *route_reason_name(enum route_reason reason);
