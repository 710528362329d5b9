/* api/metrics.h - Counters and gauges, in the Prometheus text format.
 *
 * Each has at most one label, whose values are fixed in metrics.c, so no name can reach one.
 * Recording is one atomic addition. Threads: any.
 */
#pragma once

#include "lib/base/instant.h"

/* The comment gives the label, where there is one. */
enum metric {
    METRIC_PROBLEMS, /* err_kind, less one */
    METRIC_CONNECTIONS,
    METRIC_LOG_LINES_DROPPED,
    METRIC_RELOADS, /* whether it failed */
    METRIC_STORE_BYTES,
    METRIC_WORKING_SET_LIMIT_BYTES,
    METRIC_COUNT
};

void metrics_add(enum metric metric, size_t label, int64_t amount);
void metrics_set(enum metric metric, int64_t value);

struct listed_route;

/* `route` is NULL where none matched, and `status` 0 where the client left unanswered. */
void metrics_request(const struct listed_route *route, unsigned status, duration elapsed);

void metrics_write(struct buffer *out);
