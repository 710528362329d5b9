/* daemon/ticker.h - The thread that does the memory's background work. */
#pragma once

#include <pthread.h>

#include "lib/memory/memory.h"

/* Start one as `{ 0 }`. */
struct ticker {
    struct memory *memory; /* NULL unless it runs */
    pthread_t thread;
    int stop_event;
};

FALLIBLE ticker_start(struct ticker *ticker, struct memory *memory);

/* Waits for the step under way. */
void ticker_stop(struct ticker *ticker);
