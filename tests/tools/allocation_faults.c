/* Linked with the daemon's own objects, it makes the Nth allocation fail: from the heap, in any
 * library, or from an arena (the linker's --wrap). tests/support/allocations.py drives it.
 *
 *     ALLOCATION_FAULTS_CONTROL    a file that holds a struct control
 */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "lib/base/arena.h"

/* Allocations are numbered from 1, and those from `first` to `last` fail. */
struct control {
    _Atomic int64_t made, first, last;
};

static struct control *control;

__attribute__((constructor)) static void start(void)
{
    const char *path = getenv("ALLOCATION_FAULTS_CONTROL");
    int fd = path ? open(path, O_RDWR | O_CLOEXEC) : -1;
    void *map = mmap(NULL, sizeof *control, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

    if (map == MAP_FAILED)
        abort();
    close(fd);
    control = map;
}

static bool fails(void)
{
    int64_t number = control ? ++control->made : 0;

    if (!number || number < control->first || number > control->last)
        return false;
    errno = ENOMEM;
    return true;
}

/* The C library's, or a sanitizer's. */
#define NEXT(name)                             \
    ({                                         \
        static __typeof__(name) *_Atomic next; \
        if (!next)                             \
            next = dlsym(RTLD_NEXT, #name);    \
        (__typeof__(name) *)next;              \
    })

void *malloc(size_t size)
{
    return fails() ? NULL : NEXT(malloc)(size);
}

void *calloc(size_t nmemb, size_t size)
{
    return fails() ? NULL : NEXT(calloc)(nmemb, size);
}

void *realloc(void *ptr, size_t size)
{
    return fails() ? NULL : NEXT(realloc)(ptr, size);
}

#define WRAP(name)                                         \
    __typeof__(name) real_##name __asm__("__real_" #name); \
    __typeof__(name) failing_##name __asm__("__wrap_" #name)

WRAP(arena_alloc);
WRAP(arena_grow);
WRAP(arena_reserve);
WRAP(arena_copy);

void *failing_arena_alloc(struct arena *arena, size_t count, size_t size)
{
    return fails() ? NULL : real_arena_alloc(arena, count, size);
}

void *failing_arena_grow(struct arena *arena, void *block, size_t old_size, size_t new_size)
{
    return fails() ? NULL : real_arena_grow(arena, block, old_size, new_size);
}

err failing_arena_reserve(struct arena *arena, void *array_address, size_t *capacity, size_t needed,
                          size_t item_size)
{
    NEED(needed <= *capacity || !fails());
    return real_arena_reserve(arena, array_address, capacity, needed, item_size);
}

err failing_arena_copy(struct arena *arena, str text, str *out)
{
    NEED(!text.ptr || !fails());
    return real_arena_copy(arena, text, out);
}
