#include "lib/memory/corpora.h"

#include "lib/base/fault.h"
#include "lib/base/heap.h"
#include "lib/memory/jobs.h"
#include "lib/recall/embedding.h"

enum { MOST_ATTEMPTS = 64, LEAST_CORPORA_BYTES = 8 << 20 };

static struct derive_rules rules_of(const struct memory *memory, const struct settings *settings,
                                    str tenant)
{
    return (struct derive_rules){ .models = &memory->models->recall,
                                  .tenant = settings_tenant(settings, tenant) };
}

/* It evicts nobody, since the caller may hold a user, whose release sees to that. */
static FALLIBLE with_library(struct memory *memory, struct owner owner, library_work work,
                             void *context)
{
    struct resident *resident;

    TRY(working_set_acquire(&memory->working_set, owner, &resident));

    err failure = work(&resident->library, context);
    working_set_release(&memory->working_set, resident, SIZE_MAX);
    return failure;
}

struct reading {
    struct store *store;
    struct owner owner;
    str tenant;
    struct derive_rules rules;
    bool doubted;                   /* the store may be ahead of the library */
    const struct owner_state *user; /* as this call read it, or NULL */
    library_work work;
    void *context;
};

static FALLIBLE refresh_and_work(struct library *library, void *context)
{
    const struct reading *reading = context;
    bool vouched_for = reading->user && store_tenant_is_current(&library->state, reading->user);

    if (!library->loaded || (reading->doubted && !vouched_for) ||
        library->derivation != derive_fingerprint(&reading->rules))
        TRY(library_refresh(library, reading->store, reading->owner, &reading->rules));
    if (!library->tenant)
        NEED(library->tenant = heap_copy(reading->tenant));
    return reading->work(library, reading->context);
}

static struct reading reading_of(const struct scope *scope, const struct settings *settings,
                                 library_work work, void *context)
{
    return (struct reading){ .store = scope->memory->store,
                             .owner = store_tenant_owner(scope->memory->store, scope->tenant),
                             .tenant = scope->tenant,
                             .rules = rules_of(scope->memory, settings, scope->tenant),
                             .work = work,
                             .context = context };
}

err corpora_read(const struct scope *scope, const struct settings *settings,
                 const struct owner_state *user, library_work work, void *context)
{
    struct reading reading = reading_of(scope, settings, work, context);

    reading.doubted = store_is_shared(reading.store);
    reading.user = user;
    TRY(with_library(scope->memory, reading.owner, refresh_and_work, &reading));
    if (!scope->user.ptr)
        working_set_trim(&scope->memory->working_set, settings->working_set_bytes);
    return OK;
}

/* One write: planned under the library's lock, committed without it, and then applied under it. */
struct edit {
    const struct scope *scope;
    const struct settings *settings;
    str corpus, id;                   /* no `id` stands for the whole corpus */
    struct stored_document *document; /* NULL for an erasure, and once the library has it */
    bool dry_run;
    bool lacks_vectors; /* the library has no such document with those of the tenant's embedder */

    struct commit commit;
    size_t removed_count;
    err outcome;
    struct owner_state state;
};

static FALLIBLE check_room(const struct edit *edit, const struct library *library,
                           const struct stored_document *old)
{
    uint64_t most = MAX(edit->settings->working_set_bytes / 2, LEAST_CORPORA_BYTES);
    size_t size = edit->document->record.len,
           growth = size - (old ? MIN(old->record.len, size) : 0);

    if (!growth)
        return OK;

    /* Corpora that did not stay in memory would be read again for every call. */
    if (library->state.bytes + growth > most) {
        fault_number("quota_bytes", (int64_t)most);
        return FAIL(E_QUOTA, "the tenant's corpora would outgrow the working set: delete some "
                             "documents, or raise working_set");
    }
    return visit_check_tenant_quota(edit->scope->memory->store, edit->commit.owner,
                                    settings_tenant(edit->settings, edit->scope->tenant), growth);
}

static bool is_held(const struct edit *edit, const struct stored_document *old)
{
    return old && !old->unsaved && document_same(old, edit->document);
}

/* A replacement keeps its record's number, so that the journal entry of a later delete reaches the
 * earlier version in a backup too. */
static FALLIBLE plan_put(struct edit *edit, const struct library *library)
{
    struct stored_document *old = library_find(library, edit->corpus, edit->id);
    struct change *change;

    if (is_held(edit, old) && !edit->document->chunks[0].recall.embedding.len)
        return OK;
    TRY(check_room(edit, library, old));
    edit->document->number = old ? old->number : (library->state.version + 1) << RECORD_COUNT_BITS;
    edit->removed_count = old != NULL;
    NEED(edit->commit.changes = change = arena_alloc(edit->scope->arena, 1, sizeof *change));
    *change = (struct change){ CHANGE_PUT, { 0, edit->document->number }, edit->document->record };
    edit->commit.change_count = 1;
    return OK;
}

static FALLIBLE plan_erasure(struct edit *edit, const struct library *library)
{
    size_t from = library_seek(library, edit->corpus, edit->id), count = 0;
    struct change *changes;

    if (edit->id.ptr)
        count = library_find(library, edit->corpus, edit->id) != NULL;
    else
        while (library_at(library, from + count, edit->corpus))
            count++;
    NEED(edit->commit.changes = changes = arena_alloc(edit->scope->arena, count, sizeof *changes));
    for (size_t i = 0; i < count; i++)
        changes[i] = (struct change){ .kind = CHANGE_REMOVE,
                                      .key = { 0, library->documents[from + i]->number } };
    edit->commit.change_count = edit->removed_count = count;
    return OK;
}

static FALLIBLE plan(struct library *library, void *context)
{
    struct edit *edit = context;

    edit->commit.expected_version = library->state.version;
    edit->commit.change_count = edit->removed_count = 0;
    TRY((edit->document ? plan_put : plan_erasure)(edit, library));
    edit->commit.kind = edit->removed_count ? COMMIT_ERASURE : COMMIT_WRITE;
    return OK;
}

static FALLIBLE apply(struct library *library, void *context)
{
    struct edit *edit = context;
    struct stored_document *document = edit->document;
    size_t from = library_seek(library, edit->corpus, edit->id);
    bool follows = !edit->outcome.kind && library->loaded &&
                   library->state.version == edit->commit.expected_version &&
                   (!document || document->derivation == library->derivation);

    if (!edit->outcome.kind && library->loaded && library->state.version >= edit->state.version)
        return OK;
    if (follows && document) {
        edit->document = NULL;
        follows = !library_put(library, document).kind;
    } else if (follows) {
        library_remove(library, from, from + edit->removed_count);
    }
    if (follows)
        library->state = edit->state;
    else
        library_clear(library);
    return OK;
}

static FALLIBLE attempt(struct edit *edit)
{
    struct memory *memory = edit->scope->memory;
    struct reading reading = reading_of(edit->scope, edit->settings, plan, edit);

    reading.doubted = true;
    TRY(with_library(memory, reading.owner, refresh_and_work, &reading));
    if (edit->dry_run)
        return OK;

    /* It may be the retry of a write that was committed but could not shred. */
    if (!edit->commit.change_count)
        return store_shred(memory->store);

    edit->outcome = store_commit(memory->store, &edit->commit, &edit->state);
    if (edit->outcome.kind && edit->outcome.kind != E_UNAVAILABLE)
        return edit->outcome;

    /* This fails only for want of a new resident, and then there is no library to be stale. */
    if (with_library(memory, reading.owner, apply, edit).kind)
        fault_clear();
    return edit->outcome;
}

static FALLIBLE run_edit(struct edit *edit)
{
    struct memory *memory = edit->scope->memory;
    struct owner owner = store_tenant_owner(memory->store, edit->scope->tenant);
    pthread_mutex_t *turn = &memory->corpora_locks[owner.tenant[0] % CORPORA_LOCKS];
    int attempts = 0;
    err failure;

    edit->commit = (struct commit){ .owner = owner, .due_at = NEVER };
    pthread_mutex_lock(turn);
    do {
        failure = attempt(edit);
    } while (failure.kind == E_RACED && ++attempts < MOST_ATTEMPTS);
    pthread_mutex_unlock(turn);

    working_set_trim(&memory->working_set, edit->settings->working_set_bytes);
    if (edit->removed_count && !edit->dry_run)
        TRY(corpora_wipe_heads(memory, owner));
    return failure.kind == E_RACED ? FAIL(E_BUSY, "too many writers at once for this tenant")
                                   : failure;
}

static const struct endpoint *embedder_of(const struct edit *edit)
{
    return settings_tenant(edit->settings, edit->scope->tenant)->models[USE_EMBEDDINGS];
}

static FALLIBLE look_for_vectors(struct library *library, void *context)
{
    struct edit *edit = context;
    const struct stored_document *old = library_find(library, edit->corpus, edit->id);

    edit->lacks_vectors =
        !is_held(edit, old) ||
        !embedding_is_in(old->chunks[0].recall.embedding, model_embedding_space(embedder_of(edit)));
    return OK;
}

/* A document is one record, so it gets all its vectors before it is written: a job would write it
 * again for each batch. */
static FALLIBLE embed(struct edit *edit, const char **trouble)
{
    SCRATCH(scratch);
    struct stored_document *plain = edit->document;
    str *texts, *vectors;

    TRY(corpora_read(edit->scope, edit->settings, NULL, look_for_vectors, edit));
    if (!edit->lacks_vectors)
        return OK;
    NEED(texts = arena_alloc(&scratch, plain->chunk_count, sizeof *texts));
    NEED(vectors = arena_alloc(&scratch, plain->chunk_count, sizeof *vectors));
    for (size_t i = 0; i < plain->chunk_count; i++)
        texts[i] = plain->chunks[i].recall.text;
    TRY(jobs_embed_now(edit->scope->memory, embedder_of(edit), texts, plain->chunk_count, &scratch,
                       vectors, trouble));
    if (*trouble)
        return OK;
    TRY(document_with_vectors(plain, vectors, &edit->document));
    heap_free(plain);
    return OK;
}

static FALLIBLE put(struct edit *edit, const struct document *given, struct document_written *out)
{
    struct derive_rules rules = rules_of(edit->scope->memory, edit->settings, edit->scope->tenant);
    uint64_t revision;

    *out = (struct document_written){ 0 };
    secret_random(&revision, sizeof revision);
    TRY(document_derive(&rules, edit->corpus, *given, revision, &out->redacted, &edit->document));
    out->chunk_count = edit->document->chunk_count;
    out->tokens = edit->document->about.o200k_tokens;
    if (embedder_of(edit))
        TRY(embed(edit, &out->embedding_trouble));
    TRY(run_edit(edit));
    out->status = !edit->commit.change_count ? DOCUMENT_UNCHANGED
                  : edit->removed_count      ? DOCUMENT_REPLACED
                                             : DOCUMENT_CREATED;
    return OK;
}

err corpora_put(const struct scope *scope, str corpus, const struct document *document,
                struct document_written *out)
{
    struct edit edit = { .scope = scope,
                         .settings = memory_settings(scope->memory),
                         .corpus = corpus,
                         .id = document->id };
    err failure = put(&edit, document, out);

    heap_free(edit.document);
    settings_release(edit.settings);
    return failure;
}

err corpora_erase(const struct scope *scope, str corpus, str id, bool dry_run, uint64_t *count)
{
    struct edit edit = { .scope = scope,
                         .settings = memory_settings(scope->memory),
                         .corpus = corpus,
                         .id = id,
                         .dry_run = dry_run };
    err failure = run_edit(&edit);

    settings_release(edit.settings);
    TRY(failure);
    if (!edit.removed_count)
        return edit.id.ptr ? FAIL(E_MISSING, "no such document")
                           : FAIL(E_MISSING, "no such corpus");
    *count = edit.removed_count;
    return OK;
}
