/* lib/summary/step.h - Turns a tool call and its result into a line's pieces. Private to
 * lib/summary.
 *
 *     done: refund(order A17; amount 40) → status refunded; refund_id RF-20931
 */
#pragma once

#include "lib/summary/notes.h"

/* All redacted. `arguments` or `result` is absent where it is not among the evicted messages. */
struct step {
    str name, arguments, result;
    bool is_error;
};

void step_add(struct notes *notes, struct line *line, const struct step *step);
