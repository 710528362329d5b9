/* lib/memory/prune.h - Takes out of summaries, pins and tails all that came from items which are
 * hidden, gone or changed.
 *
 * It changes the working set alone, and marks the threads that it changed as unsaved.
 */
#pragma once

#include "lib/memory/visit.h"

FALLIBLE prune_user(struct user *user, enum disturbance why);

/* For what a restore removed behind the records' back, and for new redaction rules. */
FALLIBLE prune_after_load(struct visit *visit);

typedef err (*text_test)(const void *context, str text, struct arena *arena, bool *matches);

/* Drops the summary lines whose text matches. */
FALLIBLE prune_summary_matching(struct thread *thread, text_test test, const void *context,
                                size_t *dropped);
