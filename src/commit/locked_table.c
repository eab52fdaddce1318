#include "commit/locked_table.h"

lochan_status locked_table_relist(struct locked_table *locked, lochan_error *err) {
    const struct table *table = locked->table;
    timeline_release(&locked->timeline);
    return timeline_list(table->storage, table->layout.timeline_folder, &locked->timeline, err);
}
