#include "base/depot.h"

#include <pthread.h>

#include "base/memory.h"

/* Sizes come in four steps to each doubling, from 4 KiB to below 256 MiB. */
enum { STEPS = 4, LEAST_SHIFT = 10, GRADE_COUNT = 16 * STEPS };

struct depot {
    pthread_mutex_t mutex;
    size_t holders, room_bytes;
    bool is_closed;
    struct buffer shelves[GRADE_COUNT]; /* struct buffer, each with at least the grade's size */
};

static size_t grade_bytes(size_t grade) {
    return (STEPS + grade % STEPS) << (LEAST_SHIFT + grade / STEPS);
}

/* The first grade of at least `size`, or GRADE_COUNT. */
static size_t grade_for(size_t size) {
    size_t grade = 0;
    while (grade < GRADE_COUNT && grade_bytes(grade) < size) grade++;
    return grade;
}

struct depot *depot_open(size_t most_bytes) {
    struct depot *depot = mem_alloc(sizeof *depot);
    if (depot)
        *depot = (struct depot){
            .mutex = PTHREAD_MUTEX_INITIALIZER, .holders = 1, .room_bytes = most_bytes};
    return depot;
}

void depot_close(struct depot *depot) {
    if (!depot) return;
    pthread_mutex_lock(&depot->mutex);
    depot->is_closed = true;
    for (struct buffer *shelf = depot->shelves; shelf < depot->shelves + GRADE_COUNT; shelf++) {
        for (size_t i = 0; i < BUFFER_COUNT(shelf, struct buffer); i++)
            buffer_release(&BUFFER_ITEMS(shelf, struct buffer)[i]);
        buffer_release(shelf);
    }
    pthread_mutex_unlock(&depot->mutex);
    depot_let_go(depot);
}

struct depot *depot_hold(struct depot *depot) {
    if (!depot) return NULL;
    pthread_mutex_lock(&depot->mutex);
    depot->holders++;
    pthread_mutex_unlock(&depot->mutex);
    return depot;
}

void depot_let_go(struct depot *depot) {
    if (!depot) return;
    pthread_mutex_lock(&depot->mutex);
    bool is_last = --depot->holders == 0;
    pthread_mutex_unlock(&depot->mutex);
    if (is_last) mem_free(depot);
}

void depot_put(struct depot *depot, struct buffer *buffer) {
    size_t above = grade_for(buffer->capacity + 1);
    if (depot && above > 0 && above < GRADE_COUNT) {
        pthread_mutex_lock(&depot->mutex);
        struct buffer *shelf = &depot->shelves[above - 1];
        if (!depot->is_closed && buffer->capacity <= depot->room_bytes &&
            buffer_reserve(shelf, sizeof *buffer)) {
            depot->room_bytes -= buffer->capacity;
            buffer_clear(buffer);
            buffer_append(shelf, buffer, sizeof *buffer);
            *buffer = (struct buffer){0};
        }
        pthread_mutex_unlock(&depot->mutex);
    }
    buffer_release(buffer);
}

void depot_reserve(struct depot *depot, struct buffer *buffer, size_t extra) {
    size_t grade = grade_for(buffer->size + extra);
    if (!depot || grade == 0 || grade == GRADE_COUNT) {
        buffer_reserve(buffer, extra);
        return;
    }
    struct buffer kept = {0}, *shelf = &depot->shelves[grade];
    pthread_mutex_lock(&depot->mutex);
    if (shelf->size) {
        shelf->size -= sizeof kept;
        memcpy(&kept, shelf->data + shelf->size, sizeof kept);
        depot->room_bytes += kept.capacity;
    }
    pthread_mutex_unlock(&depot->mutex);
    /* A new one gets the grade's full size, so that it comes back to this shelf. */
    buffer_reserve(&kept, grade_bytes(grade));
    buffer_append_bytes(&kept, buffer_bytes(buffer));
    buffer_release(buffer);
    *buffer = kept;
}
