/* Gives items and queries their vectors. An item's is in its own record, and so goes with it. */
#include "lib/base/fault.h"
#include "lib/memory/job_kinds.h"
#include "lib/recall/embedding.h"
#include "lib/text/cut.h"

enum { MOST_TEXT_TOKENS = 512, MOST_RECORD_BYTES = 64 * 1024 };

/* Storing a vector writes the record again, which a huge one is not worth: its start says little.
 */
static bool lacks_vector(const struct item *item, uint64_t space)
{
    return !item->hidden && item->recall.text.len && item->record_len <= MOST_RECORD_BYTES &&
           !embedding_is_in(item->recall.embedding, space);
}

static bool is_pending(const struct visit *visit)
{
    uint64_t space = model_embedding_space(visit->tenant->models[USE_EMBEDDINGS]);

    for (const struct item *item = visit->user->last; item; item = item->previous)
        if (lacks_vector(item, space))
            return true;
    return false;
}

/* A third is spare, since small models' tokenizers count more than ours. */
static uint32_t most_tokens(const struct endpoint *endpoint)
{
    return MIN(endpoint->context_tokens * 2 / 3, MOST_TEXT_TOKENS);
}

static FALLIBLE start_of(const struct memory *memory, str text, uint32_t tokens,
                         struct arena *arena, str *out)
{
    struct counted cut;

    TRY(cut_text(memory->models->recall.tokenizer, text,
                 (struct cut){ TRUNCATE_END, tokens, STR("") }, arena, &cut));
    *out = cut.text.len ? cut.text : STR(" ");
    return OK;
}

/* Newest first, since a change of model can leave years to go through. */
static FALLIBLE read_next(struct visit *visit, struct task *task)
{
    uint64_t space = model_embedding_space(task->endpoint);
    uint32_t failures = task->step->job.failures;
    uint32_t batch = failures >= 3 ? 1 : task_share(task, task->endpoint->batch_size);

    task->base = space;
    for (const struct item *item = visit->user->last;
         item && item->number >= task->step->job.since && task->count < batch;
         item = item->previous) {
        struct buffer line = { .arena = visit->arena };
        str text;

        if (!lacks_vector(item, space))
            continue;
        TRY(start_of(visit->memory, item->recall.text,
                     task_share(task, most_tokens(task->endpoint)), visit->arena, &text));
        buffer_add(&line, item->recall.speaker);
        buffer_add(&line, item->recall.speaker.len ? STR(": ") : STR(""));
        buffer_add(&line, text);
        TRY(buffer_finish(&line, &text));
        TRY(task_add_source(task, item, text));
    }
    return OK;
}

static FALLIBLE ask(struct task *task)
{
    str *texts;

    NEED(texts = arena_alloc(task->arena, task->count, sizeof *texts));
    NEED(task->embeddings = arena_alloc(task->arena, task->count, sizeof *task->embeddings));
    for (size_t i = 0; i < task->count; i++)
        texts[i] = task->sources[i].text;
    return model_embed(&task->step->call, task->endpoint->passage_prefix, texts, task->count,
                       task->embeddings);
}

static FALLIBLE write_vectors(struct visit *visit, struct task *task, bool answered)
{
    for (size_t i = 0; i < task->count; i++) {
        struct item *old = task_item(visit->user, &task->sources[i]), draft = *old, *stored;

        if (answered)
            draft.recall.embedding = task->embeddings[i];
        else
            TRY(embedding_blank(task->base, visit->arena, &draft.recall.embedding));
        TRY(visit_put_item(visit, &draft, old, &stored));
    }
    return OK;
}

const struct job_kind embedding_job = { is_pending, read_next, ask, write_vectors };

err jobs_embed_query(struct visit *visit, const json_t *given, str query,
                     struct query_embedding *out)
{
    const struct endpoint *endpoint = visit->tenant->models[USE_EMBEDDINGS];
    enum model_outcome outcome;
    str text;

    *out = (struct query_embedding){ 0 };
    if (given && !endpoint)
        return fault_in(FAIL(E_INVALID, "this tenant has no embedder, so nothing stored has a "
                                        "vector to compare it with"),
                        "query_embedding");
    if (!endpoint)
        return OK;
    out->vector.least_similarity = (float)endpoint->min_similarity_percent / 100;
    if (given)
        return fault_in(embedding_read(given, model_embedding_space(endpoint), visit->arena,
                                       &out->vector.bytes),
                        "query_embedding");
    if (!endpoint->query_deadline_ms)
        return OK;
    TRY(redact_text(visit->tenant->redactor, query, visit->arena, &text, NULL));
    TRY(start_of(visit->memory, text, most_tokens(endpoint), visit->arena, &text));
    TRY(lanes_embed_query(&visit->memory->lanes, endpoint, text, visit->arena, &out->vector.bytes,
                          &outcome));
    if (outcome != MODEL_ANSWERED) {
        out->vector.bytes = (str){ 0 };
        out->trouble = model_outcome_name(outcome);
    }
    return OK;
}

static FALLIBLE embed_batch(const struct memory *memory, struct model_call *call, const str *texts,
                            size_t count, struct arena *arena, str *vectors)
{
    str *starts;

    arena_reset(call->arena);
    NEED(starts = arena_alloc(call->arena, count, sizeof *starts));
    for (size_t i = 0; i < count; i++)
        TRY(start_of(memory, texts[i], most_tokens(call->endpoint), call->arena, &starts[i]));
    TRY(model_embed(call, call->endpoint->passage_prefix, starts, count, vectors));
    for (size_t i = 0; i < count && call->outcome == MODEL_ANSWERED; i++)
        TRY(arena_copy(arena, vectors[i], &vectors[i]));
    return OK;
}

err jobs_embed_now(const struct memory *memory, const struct endpoint *endpoint, const str *texts,
                   size_t count, struct arena *arena, str *vectors, const char **trouble)
{
    SCRATCH(scratch);
    __attribute__((cleanup(model_disconnect))) struct model_connection connection = { 0 };
    struct model_call call = { .endpoint = endpoint,
                               .connection = &connection,
                               .timeout = endpoint->timeout,
                               .arena = &scratch };

    for (size_t at = 0; at < count && call.outcome == MODEL_ANSWERED; at += endpoint->batch_size)
        TRY(embed_batch(memory, &call, texts + at, MIN(count - at, endpoint->batch_size), arena,
                        vectors + at));
    *trouble = call.outcome == MODEL_ANSWERED ? NULL : model_outcome_name(call.outcome);
    return OK;
}
