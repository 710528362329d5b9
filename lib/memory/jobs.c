#include "lib/base/log.h"
#include "lib/memory/job_kinds.h"

enum {
    LEASE_SHELF = 1, /* threads' shelves have far higher numbers */
    FAILURES_BEFORE_PASSING = 4,
};

#define LOOK_AGAIN MINUTE
#define LEASE_MARGIN (10 * SECOND)

static const struct job_kind *const kinds[MODEL_USES] = { &summary_job, &facts_job,
                                                          &embedding_job };

static void start(struct visit *visit, enum model_use use, uint64_t since)
{
    lanes_add(&visit->memory->lanes, visit->tenant->models[use],
              (struct job){ .owner = visit->owner, .use = use, .since = since });
}

static void start_durably(struct visit *visit, enum model_use use, uint64_t since)
{
    visit->due_at = MIN(visit->due_at, visit->now + LOOK_AGAIN);
    start(visit, use, since);
}

void jobs_after_eviction(struct visit *visit, struct thread *thread, uint32_t summary_tokens)
{
    thread->jobs.summary_tokens = summary_tokens;
    for (enum model_use use = USE_SUMMARIES; use <= USE_FACTS; use++) {
        if (visit->tenant->models[use] && (use != USE_SUMMARIES || summary_tokens)) {
            thread->jobs.wanted |= 1U << use;
            start_durably(visit, use, 0);
        }
    }
}

void jobs_after_write(struct visit *visit, const struct item *item)
{
    if (visit->tenant->models[USE_EMBEDDINGS] && !visit->dry_run && !item->recall.embedding.len)
        start_durably(visit, USE_EMBEDDINGS, item->number);
}

static bool is_pending(const struct visit *visit, enum model_use use)
{
    return visit->tenant->models[use] && kinds[use]->is_pending(visit);
}

void jobs_review(struct visit *visit)
{
    for (enum model_use use = 0; use < MODEL_USES; use++)
        if (is_pending(visit, use))
            start_durably(visit, use, 0);
}

void jobs_resume(struct visit *visit)
{
    if (visit->user->jobs_resumed == visit->tenant->models_fingerprint)
        return;
    visit->user->jobs_resumed = visit->tenant->models_fingerprint;
    for (enum model_use use = 0; use < MODEL_USES; use++)
        if (is_pending(visit, use))
            start(visit, use, 0);
}

const char *jobs_summary_trouble(const struct visit *visit, const struct thread *thread)
{
    if (!visit->tenant->models[USE_SUMMARIES])
        return NULL;
    if (thread->jobs.summary_outcome != MODEL_ANSWERED)
        return model_outcome_name(thread->jobs.summary_outcome);
    return thread->jobs.wanted & 1U << USE_SUMMARIES ? "pending" : NULL;
}

err task_add_source(struct task *task, const struct item *item, str text)
{
    struct task_source source = { .number = item->number,
                                  .thread = item->recall.thread,
                                  .revision = item_revision(item),
                                  .is_fact = item_is_fact(item) };

    TRY(arena_copy(task->arena, item->recall.id, &source.id));
    TRY(arena_copy(task->arena, text, &source.text));
    TRY(arena_reserve(task->arena, &task->sources, &task->capacity, task->count + 1,
                      sizeof source));
    task->sources[task->count++] = source;
    return OK;
}

struct item *task_item(const struct user *user, const struct task_source *source)
{
    struct item *item =
        source->is_fact
            ? user_fact(user, source->id)
            : user_message(user, user_thread_numbered(user, source->thread), source->id);

    return item && !item->hidden && item->number == source->number &&
                   item_revision(item) == source->revision
               ? item
               : NULL;
}

struct lease {
    uint64_t holder;
    instant until;
};

static FALLIBLE decode_lease(void *context, struct record_key key, str bytes)
{
    struct lease *leases = context;
    struct reader in = { .rest = bytes };

    if (key.number >= MODEL_USES)
        return OK;
    leases[key.number].holder = codec_get_hash(&in);
    leases[key.number].until = codec_get_int(&in);
    return codec_finish(&in);
}

/* It is read after the user's version, and written only if that still holds. */
static FALLIBLE read_lease(const struct visit *visit, const struct task *task, struct lease *out)
{
    struct record_range all = { .from = { LEASE_SHELF, 0 }, .limit = MODEL_USES };
    struct lease leases[MODEL_USES] = { 0 };

    *out = (struct lease){ .holder = visit->memory->replica };
    if (!store_is_shared(visit->memory->store))
        return OK;
    TRY(store_scan(visit->memory->store, visit->owner, all, decode_lease, leases));
    *out = leases[task->step->job.use];
    return OK;
}

/* 0 gives it up. */
static FALLIBLE hold_lease(struct visit *visit, const struct task *task, duration span)
{
    struct record_key key = { LEASE_SHELF, task->step->job.use };
    struct buffer record = { .arena = visit->arena };
    str bytes;

    if (!store_is_shared(visit->memory->store))
        return OK;
    codec_put_hash(&record, visit->memory->replica);
    codec_put_int(&record, instant_after(visit->now, span));
    TRY(buffer_finish(&record, &bytes));
    return visit_change(visit, span ? CHANGE_PUT : CHANGE_REMOVE, key, bytes);
}

static FALLIBLE read_work(struct visit *visit, void *context)
{
    struct task *task = context;
    struct job_step *step = task->step;
    const struct endpoint *endpoint = visit->tenant->models[step->job.use];
    struct lease lease;

    *task = (struct task){ step, endpoint, task->arena, .rules = visit->user->rules };
    step->finished = true;
    if (!endpoint || !visit->user->name.ptr)
        return OK;
    if (lanes_key(endpoint) != step->job.lane) {
        start(visit, step->job.use, 0);
        return OK;
    }
    TRY(read_lease(visit, task, &lease));
    if (lease.holder != visit->memory->replica && lease.until > visit->now) {
        step->finished = false;
        step->wait = MIN(lease.until - visit->now, LEASE_MARGIN / 4);
        return OK;
    }
    TRY(kinds[step->job.use]->read(visit, task));
    step->finished = !task->count;
    return task->count ? hold_lease(visit, task, instant_after(LEASE_MARGIN, endpoint->timeout))
                       : OK;
}

static bool sources_stand(const struct visit *visit, const struct task *task)
{
    for (size_t i = 0; i < task->count; i++)
        if (!task_item(visit->user, &task->sources[i]))
            return false;
    return task->rules == visit->user->rules && !*task->step->call.cancelled;
}

/* A text that the model keeps failing on must not hold up those behind it. A refusal counts against
 * the text only once the endpoint has taken another, since a wrong setting looks the same. */
static bool is_hopeless(const struct job_step *step)
{
    return step->job.failures >= FAILURES_BEFORE_PASSING &&
           (step->call.outcome > MODEL_REJECTED ||
            (step->call.outcome == MODEL_REJECTED && step->lane_has_answered));
}

static FALLIBLE record_outcome(struct visit *visit, const struct task *task)
{
    struct thread *thread = user_thread_numbered(visit->user, task->thread);

    if (task->step->job.use != USE_SUMMARIES ||
        thread->jobs.summary_outcome == task->step->call.outcome)
        return OK;
    thread->jobs.summary_outcome = task->step->call.outcome;
    visit->altered = true;
    return visit_save_thread(visit, thread);
}

static FALLIBLE write_work(struct visit *visit, void *context)
{
    struct task *task = context;
    const struct job_step *step = task->step;
    bool answered = step->call.outcome == MODEL_ANSWERED;
    struct lease lease;

    TRY(read_lease(visit, task, &lease));
    if (!visit->user->name.ptr || lease.holder != visit->memory->replica)
        return OK;
    if (!sources_stand(visit, task))
        return hold_lease(visit, task, 0);
    TRY(record_outcome(visit, task));
    if (!answered && !is_hopeless(step)) /* the other replicas back off too */
        return hold_lease(visit, task, lanes_backoff(step->job.failures, step->call.retry_after));
    TRY(kinds[step->job.use]->write(visit, task, answered));
    return hold_lease(visit, task, 0);
}

static FALLIBLE take_step(struct memory *memory, const struct settings *settings, struct task *task)
{
    struct job_step *step = task->step;

    TRY(visit_for_job(memory, step->job.owner, settings, read_work, task));
    if (!task->count)
        return OK;
    step->call.endpoint = task->endpoint;
    step->call.timeout = task->endpoint->timeout;
    TRY(kinds[step->job.use]->ask(task));
    step->called = true;
    if (step->call.outcome != MODEL_ANSWERED && !*step->call.cancelled) {
        step->job.failures++;
        log_event(LOG_LEVEL_WARNING, "model_failed", "[model.%s] %s, with HTTP status %ld",
                  task->endpoint->name.ptr, model_outcome_name(step->call.outcome),
                  step->call.status);
    }

    /* The config may have been reloaded meanwhile. */
    const struct settings *latest = memory_settings(memory);
    err failure = visit_for_job(memory, step->job.owner, latest, write_work, task);

    settings_release(latest);
    if (is_hopeless(step))
        step->job.failures = 0;
    return failure;
}

static void run_job(void *context, struct job_step *step)
{
    struct memory *memory = context;
    const struct settings *settings = memory_settings(memory);
    err failure =
        take_step(memory, settings, &(struct task){ .step = step, .arena = step->call.arena });

    /* The sweeper starts it again. */
    log_failure("job_failed", failure);
    step->finished |= failure.kind != E_NONE;
    settings_release(settings);
}

void jobs_open(struct memory *memory)
{
    memory->lanes =
        (struct lanes){ .lock = PTHREAD_MUTEX_INITIALIZER, .run = run_job, .context = memory };
    secret_random(&memory->replica, sizeof memory->replica);
}

void jobs_close(struct memory *memory)
{
    lanes_stop(&memory->lanes);
}
