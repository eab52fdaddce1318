/* Which partition paths may be written. A path must stay inside the table and out of its metadata,
 * and Hudi must be able to find its files: its listing stops at the first folder that is a
 * partition, so rows in a partition under another would be lost. */
#ifndef LOCHAN_TABLE_PARTITION_GUARD_H
#define LOCHAN_TABLE_PARTITION_GUARD_H

#include <pthread.h>

#include "base/name_set.h"
#include "storage/storage.h"

#define DEFAULT_PARTITION "__HIVE_DEFAULT_PARTITION__"
#define URL_ENCODING_ADVICE                                                                        \
    "a table created with hoodie.datasource.write.partitionpath.urlencode=true can hold it"

struct partition_guard {
    pthread_mutex_t mutex;
    struct storage *storage; /* borrowed */
    bool depth_varies;       /* a value may hold slashes */
    struct name_set admitted, above_admitted;
};

/* Refuses a path, given those admitted before and those in the table. Thread-safe. */
lochan_status partition_guard_admit(struct partition_guard *guard, struct bytes path,
                                    lochan_error *err);
void partition_guard_release(struct partition_guard *guard);

/* Whether nothing in the path's own text stands against it. */
bool partition_path_is_plain(struct bytes path);

#endif
