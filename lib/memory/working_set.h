/* lib/memory/working_set.h - The users held in memory, each behind its own lock.
 *
 * Past its limit, the users longest unused are wiped. One in use, and the latest, always stay.
 * Threads: any.
 */
#pragma once

#include <pthread.h>

#include "lib/memory/user.h"

struct resident {
    struct user user; /* behind `lock` */
    pthread_mutex_t lock;
    struct owner owner;

    /* Behind the working set's lock. Only idle residents are in its list. */
    size_t holders, counted_bytes;
    struct resident *older, *newer;
};

struct working_set {
    pthread_mutex_t lock;
    struct table residents;
    struct resident *oldest, *newest;
    size_t bytes;
};

/* Finds or adds the resident, and waits for its lock. A new one's user is not loaded. */
FALLIBLE working_set_acquire(struct working_set *set, struct owner owner, struct resident **out);

/* A resident with nothing loaded or nothing stored is dropped. */
void working_set_release(struct working_set *set, struct resident *resident, size_t limit_bytes);

void working_set_evict_idle(struct working_set *set);

/* Nobody holds a resident. */
void working_set_clear(struct working_set *set);
