/* lib/memory/state.h - What the files of lib/memory share. */
#pragma once

#include "lib/memory/memory.h"
#include "lib/memory/sweeper.h"
#include "lib/memory/trace_queue.h"
#include "lib/memory/working_set.h"
#include "lib/model/lanes.h"

struct memory {
    struct store *store;
    const struct models *models;

    pthread_mutex_t settings_lock;
    const struct settings *settings;

    pthread_mutex_t receipts_lock;
    struct working_set working_set;
    struct trace_queue traces;
    struct sweeper sweeper;
    duration removals_heard_at;
    struct lanes lanes;
    uint64_t replica; /* random; tells this process's leases from the others' */
};
