/* lib/memory/corpora_upkeep.c - Wipes the copies in memory of documents that have gone. */
#include "lib/memory/corpora.h"

#include "lib/memory/state.h"

/* A user in the middle of a call may be about to cache a document that was read before. */
static bool may_hold_documents(const struct resident *resident, const void *within)
{
    return memcmp(resident->owner.tenant, ((const struct owner *)within)->tenant,
                  sizeof resident->owner.tenant) == 0 &&
           (resident->holders || resident->user.heads_hold_documents);
}

err corpora_wipe_heads(struct memory *memory, struct owner within)
{
    SCRATCH(scratch);
    struct glimpse *users;
    size_t count;

    TRY(working_set_list(&memory->working_set, may_hold_documents, &within, &scratch, &users,
                         &count));
    for (size_t i = 0; i < count; i++) {
        struct resident *resident;

        TRY(working_set_acquire(&memory->working_set, users[i].owner, &resident));
        if (resident->user.heads_hold_documents)
            head_cache_clear(&resident->user.heads);
        resident->user.heads_hold_documents = false;
        working_set_release(&memory->working_set, resident, SIZE_MAX);
    }
    return OK;
}

static FALLIBLE follow(struct memory *memory, const struct settings *settings, struct owner owner)
{
    struct resident *resident;
    err failure = OK;

    TRY(working_set_acquire(&memory->working_set, owner, &resident));

    struct library *library = &resident->library;
    if (library->tenant) {
        struct derive_rules rules = { .models = &memory->models->recall,
                                      .tenant =
                                          settings_tenant(settings, str_from(library->tenant)) };

        failure = library_refresh(library, memory->store, owner, &rules);
    }

    /* One that was cleared can no longer tell what it lost. */
    bool lost = library->lost_documents || !library->tenant;
    library->lost_documents = false;
    working_set_release(&memory->working_set, resident, SIZE_MAX);
    if (lost)
        TRY(corpora_wipe_heads(memory, owner));
    return failure;
}

static bool has_library(const struct resident *resident, const void *unused)
{
    (void)unused;
    return resident->library_version;
}

/* A library that is level is not touched, so that it still ages in the working set. */
err corpora_follow_replicas(struct memory *memory, const struct settings *settings)
{
    SCRATCH(scratch);
    struct glimpse *tenants;
    struct owner_state state;
    size_t count;

    if (!store_is_shared(memory->store))
        return OK;
    TRY(working_set_list(&memory->working_set, has_library, NULL, &scratch, &tenants, &count));
    for (size_t i = 0; i < count; i++) {
        TRY(store_state(memory->store, tenants[i].owner, &state));
        if (!state.exists || state.version != tenants[i].library_version)
            TRY(follow(memory, settings, tenants[i].owner));
    }
    return OK;
}
