/* Visits the places where any of four bytes occurs in a text, looking at 64 bytes at a time. */
#ifndef LOCHAN_FORMAT_TEXT_FINDER_H
#define LOCHAN_FORMAT_TEXT_FINDER_H

#include "base/bytes.h"

#define FINDER_WINDOW 64

struct finder {
    struct bytes text;
    size_t window;    /* where the bytes of `pending` start */
    uint64_t pending; /* a bit for each place in the window that is still to be visited */
    uint32_t wanted;  /* the four bytes, the first in the lowest */
    bool vectors;
};

/* `text` must be followed by BUFFER_SLACK readable bytes. */
struct finder finder_over(struct bytes text, const char wanted[4]);
/* A bit for each of the FINDER_WINDOW bytes at `at`, of which `left` are text, that is wanted. */
uint64_t finder_match(const uint8_t *at, size_t left, uint32_t wanted, bool vectors);

/* The next place, or the size of the text. */
static inline size_t finder_next(struct finder *finder) {
    while (!finder->pending) {
        if (finder->window + FINDER_WINDOW >= finder->text.size) return finder->text.size;
        finder->window += FINDER_WINDOW;
        finder->pending =
            finder_match(finder->text.data + finder->window, finder->text.size - finder->window,
                         finder->wanted, finder->vectors);
    }
    size_t place = finder->window + (size_t)__builtin_ctzll(finder->pending);
    finder->pending &= finder->pending - 1;
    return place;
}

#endif
