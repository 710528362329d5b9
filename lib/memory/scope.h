/* lib/memory/scope.h - Whose memory a call is about. */
#pragma once

#include "lib/base/base.h"

struct scope {
    str tenant, user, thread;
};
