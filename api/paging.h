/* api/paging.h - The page that a list of lib/memory is asked for. */
#pragma once

#include "api/request.h"
#include "lib/memory/view.h"

static inline FALLIBLE request_view_page(const struct request *req, struct view_page *out)
{
    struct page page;

    TRY(request_page(req, &page));
    out->limit = page.limit;
    return page_number(page, &out->from);
}
