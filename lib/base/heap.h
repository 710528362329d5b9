/* lib/base/heap.h - Heap memory that may hold plaintext, and so is wiped before it is given back.
 */
#pragma once

#include "lib/base/base.h"

/* Wipes and frees what malloc or calloc returned. Takes NULL. */
void heap_free(void *block);

/* The bytes that such a block occupies, with its header. 0 for NULL. */
size_t heap_size(const void *block);

/* A copy of `text` followed by a NUL, or NULL. */
char *heap_copy(str text);

/* Makes room for `needed` items in the array whose pointer is at `array_address`. New room is
 * zeroed and the old block is wiped. On failure the array is as it was. */
FALLIBLE heap_reserve(void *array_address, size_t *capacity, size_t needed, size_t item_size);
