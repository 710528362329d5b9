#include "lib/base/heap.h"

#include <malloc.h>
#include <stdlib.h>

void heap_free(void *block)
{
    if (!block)
        return;
    explicit_bzero(block, malloc_usable_size(block));
    free(block);
}

size_t heap_size(const void *block)
{
    return block ? malloc_usable_size((void *)block) + sizeof(size_t) : 0;
}

char *heap_copy(str text)
{
    char *copy = malloc(text.len + 1);

    if (!copy)
        return NULL;
    if (text.len)
        memcpy(copy, text.ptr, text.len);
    copy[text.len] = '\0';
    return copy;
}

err heap_reserve(void *array_address, size_t *capacity, size_t needed, size_t item_size)
{
    if (needed <= *capacity)
        return OK;

    size_t larger = MAX(needed, *capacity + *capacity / 2 + 4);
    void *old, *grown;

    NEED(grown = calloc(larger, item_size));
    memcpy(&old, array_address, sizeof old);
    if (old)
        memcpy(grown, old, *capacity * item_size);
    heap_free(old);
    memcpy(array_address, &grown, sizeof grown);
    *capacity = larger;
    return OK;
}
