/* The parts of a write's plan that pass between its tasks and their coordinator. */
#ifndef LOCHAN_SPLIT_PLAN_MESSAGE_H
#define LOCHAN_SPLIT_PLAN_MESSAGE_H

#include "split/message.h"
#include "write/plan.h"

/* What a file's plan says beyond its edits. Taking adds to what the plan says already. */
void file_marks_put(struct buffer *out, const struct file_plan *file);
void file_marks_take(struct cursor *in, struct file_plan *file);

void write_counts_put(struct buffer *out, const struct write_result *result);
struct write_result write_counts_take(struct cursor *in);

#endif
