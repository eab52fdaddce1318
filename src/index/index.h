/* Finding the stored rows of keys. */
#ifndef LOCHAN_INDEX_INDEX_H
#define LOCHAN_INDEX_INDEX_H

#include "table/file_view.h"

struct index_counts {
    uint64_t files_considered;
    uint64_t files_read; /* whose key column was searched */
    /* Pairs of key and file that a filter let through in vain. */
    uint64_t false_positives;
    bool counts_false_positives;
};

#endif
