/* lib/memory/inventory.h - Who a tenant's users are, and how much is held on each. */
#pragma once

#include "lib/memory/memory.h"

/* The names of the user behind an owner; absent if it is no user's, or holds nothing. */
FALLIBLE inventory_names(struct store *store, struct owner owner, struct arena *arena, str *tenant,
                         str *user);

/* Appends a JSON list. `cursor` is an earlier page's `next_cursor`, or absent. */
FALLIBLE memory_view_users(const struct scope *scope, str cursor, size_t limit, struct buffer *out);

/* Appends a JSON object. E_MISSING if nothing is held. */
FALLIBLE memory_view_user(const struct scope *scope, struct buffer *out);
