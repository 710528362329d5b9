#include "lib/memory/explain.h"

#include <stdlib.h>

#include "lib/base/fault.h"
#include "lib/base/json.h"
#include "lib/memory/caseless.h"
#include "lib/memory/finding.h"
#include "lib/memory/match.h"
#include "lib/memory/search.h"
#include "lib/memory/tail.h"
#include "lib/memory/traces.h"
#include "lib/memory/visit.h"
#include "lib/summary/summary.h"

enum { RESCORED_HITS = 1000 };

static const char *const outcome_lists[OUTCOME_COUNT] = { "included", "dropped", "truncated" };

struct inquiry {
    struct visit *visit;
    struct thread *thread;
    str text, needle;
    uint64_t trace_id;
    struct buffer *out;

    struct trace_record trace;
    json_t *json;
    struct window window;
    struct tail tail; /* empty unless the call's turn is still the thread's latest */
    struct finding *findings;
    size_t count, capacity;
};

static FALLIBLE add(struct inquiry *inquiry, struct finding finding)
{
    TRY(arena_reserve(inquiry->visit->arena, &inquiry->findings, &inquiry->capacity,
                      inquiry->count + 1, sizeof finding));
    inquiry->findings[inquiry->count++] = finding;
    return OK;
}

static str member(const json_t *entry, const char *name)
{
    return json_str(json_object_get(entry, name));
}

static bool is_given(const json_t *entry)
{
    return str_equal(member(entry, "kind"), STR("section")) ||
           str_equal(member(entry, "kind"), STR("document"));
}

static struct finding finding_of(const json_t *entry, enum outcome outcome)
{
    bool in_tail = str_equal(member(entry, "part"), STR("tail"));
    bool is_section = str_equal(member(entry, "kind"), STR("section"));
    struct finding finding = { .id = member(entry, "name"),
                               .kind = member(entry, "kind"),
                               .scored = json_object_get(entry, "score"),
                               .score = json_number_value(json_object_get(entry, "score")) };

    if (outcome != OUTCOME_DROPPED)
        finding.part = member(entry, "part");
    if (outcome == OUTCOME_TRUNCATED)
        finding.fate = is_given(entry) ? FATE_GIVEN_CUT
                       : in_tail       ? FATE_EXCERPTED
                                       : FATE_RESULT_CUT;
    else if (outcome == OUTCOME_DROPPED && is_given(entry))
        finding.fate = is_section ? FATE_SECTIONS_FULL : FATE_DOCUMENTS_FULL;
    else if (outcome == OUTCOME_DROPPED)
        finding.fate = in_tail ? FATE_RECALL_FULL : FATE_UNSENDABLE;
    return finding;
}

static bool names_item(const struct inquiry *inquiry, const json_t *entry, const struct item *item)
{
    str thread = member(entry, "thread");

    if (!str_equal(member(entry, "name"), item->recall.id) || is_given(entry) ||
        str_equal(member(entry, "kind"), STR("fact")) != item_is_fact(item))
        return false;
    return item_is_fact(item) ||
           str_equal(thread.len ? thread : inquiry->thread->name, item->thread->name);
}

/* A message whose thinking or image was dropped has an entry too, though its text was sent. */
static bool find_in_trace(const struct inquiry *inquiry, const struct item *item,
                          struct finding *out)
{
    json_t *entry;
    size_t index;

    for (enum outcome outcome = 0; outcome < OUTCOME_COUNT; outcome++) {
        json_array_foreach(json_object_get(inquiry->json, outcome_lists[outcome]), index, entry) {
            if (!names_item(inquiry, entry, item))
                continue;
            *out = finding_of(entry, outcome);
            if (out->fate != FATE_UNSENDABLE || str_equal(out->kind, STR("tool_result")))
                return true;
        }
    }
    return false;
}

static bool was_in_buffer(const struct inquiry *inquiry, const struct item *item)
{
    const struct thread *thread = inquiry->thread;
    size_t at = 0;

    if (item_is_fact(item) || item->thread != thread)
        return false;
    while (at < thread->message_count && thread->messages[at]->role == ROLE_SYSTEM)
        if (thread->messages[at++] == &item->message)
            return true;
    return window_holds(&inquiry->window, item->message.position);
}

static struct finding place_item(const struct inquiry *inquiry, const struct item *item)
{
    struct finding finding = { .fate = FATE_WRITTEN_LATER };
    bool own = item->thread == inquiry->thread;

    if (item->version > inquiry->trace.version || find_in_trace(inquiry, item, &finding))
        return finding;
    if (was_in_buffer(inquiry, item)) {
        bool open = item->message.position >= inquiry->trace.question_position;
        enum prompt_part part = item->message.role == ROLE_SYSTEM ? IN_HEAD
                                : open                            ? IN_TASK
                                                                  : IN_HISTORY;

        return (struct finding){ FATE_SENT, .part = str_from(prompt_part_name(part)) };
    }
    if (!search_sees(item, inquiry->thread, inquiry->trace.recall_scope))
        return (struct finding){ .fate = item_is_fact(item) ? FATE_OTHER_THREADS_FACT
                                                            : FATE_OUT_OF_SCOPE };
    return (struct finding){ own && !item_is_fact(item) ? FATE_LOST_IN_SUMMARY : FATE_IRRELEVANT,
                             .scored = true, .recomputed = true };
}

/* Only the buffer is sent verbatim: all else is sent from an item's masked text. */
static FALLIBLE examine_item(struct inquiry *inquiry, const struct item *item, str masked_needle)
{
    SCRATCH(scratch);
    bool verbatim, in_masked, hidden_by_mask = false;

    TRY(match_item(inquiry->needle, item, &verbatim));
    TRY(match_text(&inquiry->needle, item->recall.text, &scratch, &in_masked));
    if (masked_needle.len && !verbatim)
        TRY(match_text(&masked_needle, item->recall.text, &scratch, &hidden_by_mask));
    if (!verbatim && !hidden_by_mask)
        return OK;

    struct finding finding = place_item(inquiry, item);
    hidden_by_mask |= item->sensitive && !in_masked && !was_in_buffer(inquiry, item);
    if (hidden_by_mask && finding.fate != FATE_WRITTEN_LATER)
        finding = (struct finding){ .fate = FATE_MASKED };
    finding.item = item;
    finding.id = item->recall.id;
    finding.thread = item->recall.thread_name;
    finding.kind = item_is_fact(item) ? STR("fact") : STR("message");
    return add(inquiry, finding);
}

static FALLIBLE examine_items(struct inquiry *inquiry)
{
    struct visit *visit = inquiry->visit;
    str masked;

    TRY(redact_text(visit->tenant->redactor, inquiry->text, visit->arena, &masked, NULL));
    if (masked.ptr == inquiry->text.ptr)
        masked = (str){ 0 };
    TRY(caseless(masked, visit->arena, &masked));
    for (const struct item *item = visit->user->last; item; item = item->previous)
        if (!item->hidden)
            TRY(examine_item(inquiry, item, masked));
    return OK;
}

static bool left_later(void *context, uint64_t position)
{
    const struct inquiry *inquiry = context;

    return window_holds(&inquiry->window, position) || thread_lacks(inquiry->thread, position);
}

static FALLIBLE summary_has(const struct inquiry *inquiry, str summary, uint32_t limit_tokens,
                            bool *has)
{
    const struct visit *visit = inquiry->visit;
    struct summary_rules rules = { visit->memory->models->tokenizers[inquiry->trace.encoding],
                                   visit->tenant->redactor, limit_tokens };
    struct counted block;

    TRY(summary_render(&rules, summary, visit->arena, &block));
    return match_text(&inquiry->needle, block.text, visit->arena, has);
}

/* Where that summary is no longer known, what today's still has of those messages stands in. */
static FALLIBLE examine_summary(struct inquiry *inquiry)
{
    struct finding finding = { .id = STR("summary"), .kind = STR("summary") };
    bool kept, sent;
    str summary;

    TRY(traces_summary_of(inquiry->visit, inquiry->thread, &inquiry->trace, &summary));
    finding.recomputed = !summary.ptr;
    TRY(summary_without(summary.ptr ? summary : inquiry->thread->summary, left_later, inquiry,
                        inquiry->visit->arena, &summary));
    TRY(summary_has(inquiry, summary, UINT32_MAX / 2, &kept));
    if (!kept)
        return OK;
    TRY(summary_has(inquiry, summary, inquiry->trace.summary_tokens, &sent));
    finding.fate = sent ? FATE_SENT : FATE_SUMMARY_CUT;
    finding.part = sent ? STR("summary") : (str){ 0 };
    return add(inquiry, finding);
}

/* By its name, or by its text while the turn that it was given for is stored. */
static FALLIBLE given_has(const struct inquiry *inquiry, const json_t *entry, bool *has)
{
    struct arena *arena = inquiry->visit->arena;
    str name;

    TRY(caseless(member(entry, "name"), arena, &name));
    *has = str_equal(name, inquiry->needle);
    for (size_t i = 0; !*has && i < inquiry->tail.section_count; i++)
        if (str_equal(inquiry->tail.sections[i].name, member(entry, "name")))
            TRY(match_text(&inquiry->needle, inquiry->tail.sections[i].text, arena, has));
    return OK;
}

static FALLIBLE examine_given(struct inquiry *inquiry)
{
    json_t *entry;
    size_t index;
    bool has;

    for (enum outcome outcome = 0; outcome < OUTCOME_COUNT; outcome++) {
        json_array_foreach(json_object_get(inquiry->json, outcome_lists[outcome]), index, entry) {
            if (!is_given(entry))
                continue;
            TRY(given_has(inquiry, entry, &has));
            if (has)
                TRY(add(inquiry, finding_of(entry, outcome)));
        }
    }
    return OK;
}

/* The stored tail is exactly what the turn's latest call sent, which settles what a cut kept. */
static FALLIBLE examine_tail(struct inquiry *inquiry)
{
    struct visit *visit = inquiry->visit;
    struct trace_record latest;
    struct counted text;
    bool has;

    TRY(tail_decode(inquiry->thread->tail, visit->arena, &inquiry->tail));
    if (inquiry->tail.question_position != inquiry->trace.question_position)
        inquiry->tail = (struct tail){ 0 };
    TRY(traces_find(visit, inquiry->thread, 0, &latest));
    TRY(tail_text(&inquiry->tail, visit->arena, &text));
    TRY(match_text(&inquiry->needle, text.text, visit->arena, &has));
    if (!has || latest.created_at != inquiry->trace.created_at)
        return OK;
    for (size_t i = 0; i < inquiry->count; i++)
        if (inquiry->findings[i].fate == FATE_SENT)
            return OK;
    return add(inquiry, (struct finding){ FATE_SENT, STR("tail"), .kind = STR("tail"),
                                          .part = STR("tail") });
}

static bool was_recallable(void *context, const struct recall_item *recall)
{
    const struct inquiry *inquiry = context;
    const struct item *item = item_of_recall(recall);

    return item->version <= inquiry->trace.version && !was_in_buffer(inquiry, item) &&
           search_sees(item, inquiry->thread, inquiry->trace.recall_scope);
}

static int by_fate(const void *a, const void *b)
{
    const struct finding *x = a, *y = b;

    if (x->fate != y->fate)
        return x->fate < y->fate ? -1 : 1;
    if (x->score != y->score)
        return x->score > y->score ? -1 : 1;
    return str_compare(x->id, y->id);
}

static FALLIBLE rescore(struct inquiry *inquiry)
{
    struct visit *visit = inquiry->visit;
    const struct item *question =
        thread_message_at(inquiry->thread, inquiry->trace.question_position);
    struct recall_hits found;
    struct recall_query query = {
        .text = inquiry->tail.query.len || !question ? inquiry->tail.query : question->recall.text,
        .now = inquiry->trace.created_at,
        .half_life = visit->tenant->retention.half_life,
        .limit = RESCORED_HITS,
        .allows = was_recallable,
        .context = inquiry,
    };

    TRY(user_index(visit->user, &visit->memory->models->recall, UINT64_MAX));
    TRY(recall_search(visit->user->index, &query, visit->arena, &found));
    for (size_t i = 0; i < inquiry->count; i++) {
        struct finding *finding = &inquiry->findings[i];

        for (size_t hit = 0; finding->scored && finding->recomputed && hit < found.count; hit++)
            if (item_of_recall(found.hits[hit].item) == finding->item)
                finding->score = found.hits[hit].score;
    }
    return OK;
}

static double lowest_recalled(const struct inquiry *inquiry)
{
    double lowest = 0;
    json_t *entry;
    size_t index;

    json_array_foreach(json_object_get(inquiry->json, "included"), index, entry) {
        double score = json_number_value(json_object_get(entry, "score"));

        if (score && !is_given(entry) && (!lowest || score < lowest))
            lowest = score;
    }
    return lowest;
}

static FALLIBLE explain_work(struct visit *visit, void *context)
{
    struct inquiry *inquiry = context;

    inquiry->visit = visit;
    inquiry->thread = user_thread(visit->user, visit->scope->thread);
    TRY(traces_find(visit, inquiry->thread, inquiry->trace_id, &inquiry->trace));
    TRY(json_parse(inquiry->trace.json, visit->arena, &inquiry->json));
    inquiry->window = (struct window){ .history_from = inquiry->trace.history_from,
                                       .steps_from = inquiry->trace.steps_from };
    TRY(examine_items(inquiry));
    TRY(examine_summary(inquiry));
    TRY(examine_tail(inquiry));
    TRY(examine_given(inquiry));
    if (inquiry->count) {
        TRY(rescore(inquiry));
        qsort(inquiry->findings, inquiry->count, sizeof *inquiry->findings, by_fate);
    }
    findings_write(inquiry->findings, inquiry->count, member(inquiry->json, "id"),
                   lowest_recalled(inquiry), inquiry->out);
    return OK;
}

err memory_explain(const struct scope *scope, str text, uint64_t trace_id, struct buffer *out)
{
    struct inquiry inquiry = { .text = text, .trace_id = trace_id, .out = out };

    TRY(caseless(text, scope->arena, &inquiry.needle));
    if (!inquiry.needle.len)
        return fault_in(FAIL(E_INVALID, "the text cannot be blank"), "text");
    return visit_user(scope, explain_work, &inquiry);
}
