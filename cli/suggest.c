#include "suggest.h"

#include <string.h>

enum { LONGEST = 31, FARTHEST = 2 };

static size_t least(size_t a, size_t b) { return a < b ? a : b; }

/* Insertions, deletions, replacements and swaps of neighbours each count as one. */
static size_t edit_distance(const char *a, size_t a_size, const char *b, size_t b_size) {
    size_t cost[LONGEST + 1][LONGEST + 1];
    for (size_t i = 0; i <= a_size; i++) {
        for (size_t j = 0; j <= b_size; j++) {
            cost[i][j] = i + j;
            if (i == 0 || j == 0) continue;
            cost[i][j] = least(least(cost[i - 1][j], cost[i][j - 1]) + 1,
                               cost[i - 1][j - 1] + (a[i - 1] != b[j - 1]));
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                cost[i][j] = least(cost[i][j], cost[i - 2][j - 2] + 1);
        }
    }
    return cost[a_size][b_size];
}

void suggestion_offer(struct suggestion *suggestion, const char *name) {
    size_t typed_size = suggestion->typed_size, size = strlen(name);
    if (typed_size > LONGEST || size > LONGEST) return;
    size_t distance = edit_distance(suggestion->typed, typed_size, name, size);
    if (typed_size >= 3 && strncmp(suggestion->typed, name, least(typed_size, size)) == 0)
        distance = least(distance, 1);
    if (distance > least(FARTHEST, typed_size / 2)) return;
    if (suggestion->name && suggestion->distance <= distance) return;
    suggestion->name = name;
    suggestion->distance = distance;
}
