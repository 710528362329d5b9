#include "lib/memory/forget.h"

#include "lib/memory/prune.h"
#include "lib/memory/traces.h"

static FALLIBLE remove_record(struct visit *visit, uint64_t number)
{
    return visit_change(visit, CHANGE_REMOVE, (struct record_key){ 0, number }, (str){ 0 });
}

err forget_item(struct visit *visit, struct item *item)
{
    if (item->doomed)
        return OK;
    TRY(arena_reserve(visit->arena, &visit->doomed, &visit->doomed_capacity,
                      visit->doomed_count + 1, sizeof(struct item *)));
    visit->doomed[visit->doomed_count++] = item;
    visit->altered = item->doomed = true;
    user_hide_item(visit->user, item);
    return remove_record(visit, item->number);
}

static bool has_doomed_source(const struct user *user, const struct item *fact,
                              const struct thread *doomed_thread)
{
    struct reader sources = { .rest = fact->sources };

    for (struct fact_source source; fact_source_next(&sources, &source);) {
        const struct thread *thread = user_thread(user, source.thread);
        const struct item *message = user_message(user, thread, source.message);

        if ((thread && thread == doomed_thread) || (message && message->doomed))
            return true;
    }
    return false;
}

err forget_sourced_facts(struct visit *visit, const struct thread *thread)
{
    for (struct item *item = visit->user->first; item; item = item->next)
        if (has_doomed_source(visit->user, item, thread))
            TRY(forget_item(visit, item));
    return OK;
}

err forget_settle(struct visit *visit, enum disturbance why)
{
    struct user *user = visit->user;

    visit->altered = true;
    TRY(prune_user(user, why));
    for (; visit->doomed_count; visit->doomed_count--) {
        struct item *item = visit->doomed[visit->doomed_count - 1];

        /* The turn record keeps the version and the last position that the message stood for. */
        if (!item_is_fact(item)) {
            item->thread->turn_unsaved = item->thread->prunes_past_summaries = true;
            if (why == DISTURBED_ERASURE)
                item->thread->progress.version = visit_version(visit);
        }
        user_free_item(user, item);
    }
    for (size_t i = 0; i < user->thread_count; i++) {
        if (user->threads[i]->prunes_past_summaries || user->threads[i]->drops_past_summaries)
            TRY(traces_prune_summaries(visit, user->threads[i]));
        if (user->threads[i]->thread_unsaved)
            TRY(visit_save_thread(visit, user->threads[i]));
        if (user->threads[i]->turn_unsaved)
            TRY(visit_save_turn(visit, user->threads[i]));
    }
    return OK;
}

err forget_thread(struct visit *visit, struct thread *thread)
{

    visit->altered = true;
    TRY(remove_record(visit, thread->number));
    TRY(remove_record(visit, thread_turn_number(thread)));
    TRY(traces_remove_all(visit, thread));
    user_free_thread(visit->user, thread);
    return OK;
}
