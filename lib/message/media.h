/* lib/message/media.h - What an image or a file costs, by its dimensions or its pages. */
#pragma once

#include "lib/message/dialect.h"

/* Where the bytes are elsewhere or cannot be read, `*known` is false and the cost is a safe one. */
FALLIBLE media_cost(const struct provider_numbers *numbers, const struct part *part,
                    struct arena *arena, uint32_t *tokens, bool *known);

/* Whether the provider takes an image of this size. One that is not inline is taken on trust. */
FALLIBLE media_image_fits(const struct provider_numbers *numbers, const struct media *media,
                          struct arena *arena, bool *fits);
