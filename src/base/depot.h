/* Spent buffers, kept for reuse. Where buffers leave in bursts and are freed by another thread, the
 * C library gives their pages back to the kernel and then has to fault each one in again.
 * Thread-safe. */
#ifndef LOCHAN_BASE_DEPOT_H
#define LOCHAN_BASE_DEPOT_H

#include "base/buffer.h"

struct depot;

/* NULL if there is no memory. Every function takes NULL for a depot that keeps nothing. */
struct depot *depot_open(size_t most_bytes);
/* For the opener: frees what is kept, keeps nothing from now on, and lets go. */
void depot_close(struct depot *depot);

/* For others, who may outlive the opener. */
struct depot *depot_hold(struct depot *depot);
void depot_let_go(struct depot *depot);

/* As buffer_release. */
void depot_put(struct depot *depot, struct buffer *buffer);
/* As buffer_reserve, for a buffer that holds next to nothing yet. */
void depot_reserve(struct depot *depot, struct buffer *buffer, size_t extra);

#endif
