/* lib/base/arena.h - Memory for one request or job, released all at once.
 *
 * Threads: an arena belongs to one thread at a time.
 */
#pragma once

#include "lib/base/base.h"

struct arena_chunk;

/* `{ 0 }` is an empty arena with no limit. */
struct arena {
    size_t limit_bytes;
    size_t held_bytes;
    bool over_limit; /* an allocation was refused for the limit, not for want of memory */
    struct arena_chunk *chunks;
};

/* Declares an arena that is released when it goes out of scope. */
#define SCRATCH(name) __attribute__((cleanup(arena_release))) struct arena name = { 0 }

/* Zeroed room for `count` items, or NULL. Room for no items is a valid pointer. */
void *arena_alloc(struct arena *arena, size_t count, size_t size);

/* Room for `new_size` bytes that starts with the `old_size` bytes at `block`, or NULL. The latest
 * allocation grows in place where it can. */
void *arena_grow(struct arena *arena, void *block, size_t old_size, size_t new_size);

/* Makes room for `needed` items in the array whose pointer is at `array_address`. */
FALLIBLE arena_reserve(struct arena *arena, void *array_address, size_t *capacity, size_t needed,
                       size_t item_size);

/* The copy is followed by a NUL. An absent `text` stays absent. */
FALLIBLE arena_copy(struct arena *arena, str text, str *out);

/* Wipes every allocation, and keeps one small chunk for the next use. All views end here. */
void arena_reset(struct arena *arena);

/* Wipes every allocation and frees all. The arena may be used again. */
void arena_release(struct arena *arena);
