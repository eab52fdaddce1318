/* What a scan reads: which files, which of their columns, and under what condition. */
#ifndef LOCHAN_SCAN_PLAN_H
#define LOCHAN_SCAN_PLAN_H

#include "scan/condition.h"
#include "scan/scan.h"

/* Threads may share a plan. */
struct scan_plan {
    const struct table *table;
    struct scan_counts *counts;
    const struct field *whole;         /* the table's schema with the meta columns */
    const struct condition *condition; /* or NULL */
    struct field read;                 /* the condition's columns, then the others of `output` */
    const size_t *read_columns;        /* for each child of `read`, its index in `whole` */
    struct field output;
    const size_t *output_columns; /* for each child of `output`, its index in `read` */
    struct slice_list files;
};

struct scan_request {
    const char *condition; /* or NULL */
    const char *columns;   /* or NULL for all */
    bool meta;
    bool positions_only; /* no output columns */
};

/* The plan lives in `arena`, and borrows `table` and `counts`. */
lochan_status scan_plan_make(const struct table *table, struct scan_request request,
                             struct scan_counts *counts, struct arena *arena, struct scan_plan *out,
                             lochan_error *err);

#endif
