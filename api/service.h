/* api/service.h - What all requests share. The daemon fills it in, and owns each part. */
#pragma once

#include <stdatomic.h>

#include "lib/memory/settings.h"

struct service {
    struct memory *memory;
    struct store *store;
    const struct models *models;
    struct tokens *tokens;
    atomic_bool draining;
    const struct settings *settings;
};

/* The settings in force, held for the caller. */
const struct settings *service_settings(struct service *service);

/* Takes over the caller's hold. */
void service_reload(struct service *service, const struct settings *settings);
