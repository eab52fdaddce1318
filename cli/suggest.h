/* Finding the name that a user meant to type. */
#ifndef LOCHAN_CLI_SUGGEST_H
#define LOCHAN_CLI_SUGGEST_H

#include <stddef.h>

struct suggestion {
    const char *typed;
    size_t typed_size;
    const char *name; /* the nearest so far; NULL while none is near enough */
    size_t distance;
};

void suggestion_offer(struct suggestion *suggestion, const char *name);

#endif
