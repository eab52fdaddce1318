#include "service/reindex_stores.h"

#include "commit/companion.h"
#include "index/index.h"
#include "metadata/definitions.h"
#include "metadata/metadata_table.h"
#include "metadata/store.h"
#include "table/layout.h"

static bool uses_record_index(enum index_kind kind) {
    return kind == INDEX_RECORD || kind == INDEX_PARTITIONED_RECORD;
}

static bool has_secondary_index(const struct table *table) {
    const char *listed = properties_get(&table->properties, PROPERTY_METADATA_PARTITIONS);
    return listed && strstr(listed, SECONDARY_PREFIX);
}

lochan_status stores_check(const struct table *table, lochan_error *err) {
    if (table->settings.index != INDEX_PARTITIONED_RECORD) return LOCHAN_OK;
    if (table->layout.version < 9)
        return error_set(err, LOCHAN_REFUSED,
                         "the index partitioned-record needs table version 9, and lochan does not "
                         "upgrade a table; --index record works with version 8");
    if (!has_secondary_index(table)) return LOCHAN_OK;
    return error_set(err, LOCHAN_REFUSED,
                     "the table's secondary indexes need the global record index; drop them first "
                     "with `lochan config TABLE hoodie.metadata.index.drop=NAME`");
}

lochan_status stores_prepare(const struct table *table, lochan_error *err) {
    struct index index;
    lochan_status status = index_open(table, table->settings.index, &index, err);
    if (status == LOCHAN_OK) status = index_sync(&index, table, err);
    index_close(&index);
    return status;
}

static bool is_switched_on(const struct table *table, enum option_id id) {
    return option_number(id, option_stored(&table->properties, id));
}

static bool leaves_record_index(enum index_kind old, const struct table *now) {
    return uses_record_index(old) && !uses_record_index(now->settings.index) &&
           metadata_is_listed(&now->properties, RECORD_INDEX_PARTITION) &&
           !has_secondary_index(now) && !is_switched_on(now, OPTION_METADATA_RECORD_INDEX) &&
           !is_switched_on(now, OPTION_METADATA_PARTITIONED_INDEX);
}

/* The metadata table goes by a table's properties, so this needs the table as it is now. */
static lochan_status settle_metadata(const struct table *table, enum index_kind old,
                                     lochan_error *err) {
    struct table *now = NULL;
    struct properties changes = {0};
    lochan_status status;
    TRY_OR_DONE(table_open(table->context, table->storage, NULL, OPERATION_SERVICE, &now, err));
    now->settings.memory_bytes = table->settings.memory_bytes;
    TRY_OR_DONE(metadata_attach(now, err));
    TRY_OR_DONE(properties_set(&changes, option_catalogue[OPTION_INDEX].name,
                               index_kind_name(now->settings.index), err));
    if (leaves_record_index(old, now))
        TRY_OR_DONE(properties_set(&changes, option_catalogue[OPTION_METADATA_DROP].name,
                                   RECORD_INDEX_PARTITION, err));
    status = metadata_configure(now, &changes, err);
done:
    companions_close(now);
    table_close(now);
    properties_release(&changes);
    return status;
}

lochan_status stores_settle(const struct table *table, lochan_error *err) {
    enum index_kind old = layout_stored_index(&table->properties), kind = table->settings.index;
    if (uses_record_index(old) || uses_record_index(kind)) TRY(settle_metadata(table, old, err));
    const struct index_ops *ops = index_of_kind(old);
    return old != kind && ops && ops->drop ? ops->drop(table, err) : LOCHAN_OK;
}
