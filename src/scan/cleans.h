/* What cleaning has taken from a table since some time. */
#ifndef LOCHAN_SCAN_CLEANS_H
#define LOCHAN_SCAN_CLEANS_H

#include "table/file_view.h"
#include "table/history.h"

struct clean_list {
    struct storage *storage;
    struct timeline timeline; /* listed afresh */
    struct arena arena;
    struct instant_list cleans;
};

/* The cleans that can have taken files of the table's state at `time`: pending, completed or
 * archived, also since the table was opened. Release the list in any case. */
lochan_status cleans_list(const struct table *table, struct view_time time, struct clean_list *out,
                          lochan_error *err);
void cleans_release(struct clean_list *list);

/* A base file or a log with rows. */
struct cleaned_file {
    struct file_group_id group;
    const char *name;
    const char *instant; /* as the name has it */
    bool is_log;
};

typedef lochan_status (*cleaned_file_visitor)(void *argument, const struct cleaned_file *file,
                                              lochan_error *err);

/* Passes on each file that the cleans have deleted or plan to. */
lochan_status cleans_visit(const struct clean_list *list, cleaned_file_visitor visit,
                           void *argument, lochan_error *err);

/* The time from which on no state of the table needs a file of these cleans: a requested time if
 * `time` has one, else a completion time. Writes since the table was opened do not count. */
lochan_status cleans_earliest_readable(const struct clean_list *list, const struct table *table,
                                       struct view_time time, char out[INSTANT_TEXT_BYTES],
                                       lochan_error *err);

/* The error for a file that went after the scan had begun. */
static inline lochan_status cleans_took(const char *path, lochan_error *err) {
    return error_set(err, LOCHAN_IO,
                     "%s was cleaned or removed during the scan. Scan again, or let the table keep "
                     "more commits; if it stays missing, run `lochan check`",
                     path);
}

#endif
