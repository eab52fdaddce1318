/* Whether the merge of logs that were written side by side gives what their commits mean. */
#ifndef LOCHAN_SLICE_LOG_ORDER_H
#define LOCHAN_SLICE_LOG_ORDER_H

#include "slice/slice_source.h"

/* The source's slice has one log, whose writer read nothing and commits after the `rivals`, which
 * are logs of the same group. Sets `out` to one with which the merge would not treat it as the
 * later of the two, or to NULL. Only keys and ordering values are decoded. */
lochan_status log_order_find_clash(const struct slice_source *source, const struct log_file *rivals,
                                   size_t rival_count, const struct log_file **out,
                                   lochan_error *err);

#endif
