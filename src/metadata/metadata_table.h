/* The metadata table's life. docs/metadata.md describes it, and follower.c its invariants. */
#ifndef LOCHAN_METADATA_METADATA_TABLE_H
#define LOCHAN_METADATA_METADATA_TABLE_H

#include "table/table.h"

/* Has every write and service on `table` keep its metadata table true, should it have one then. If
 * the table is open for reading, its files are taken from there. A table that is open for writing
 * is refused if it has a partition that lochan cannot maintain. companions_close undoes this. */
lochan_status metadata_attach(struct table *table, lochan_error *err);

struct drafted_entries;

/* Has the next commit use these (drafting.h), which are borrowed until NULL is offered. */
void metadata_offer_drafts(const struct table *table, const struct drafted_entries *drafted);

/* Builds the partitions that the table's options or its index ask for and that it lacks, and those
 * that a restore or rollback took away. Reloads the table if there are any. The caller does not
 * hold the lock. A dry run does nothing. */
lochan_status metadata_build_missing(struct table *table, lochan_error *err);

/* The same after a change that has landed, so a failure is a warning. */
void metadata_catch_up(struct table *table);

/* The same before a write is planned, but only if the table's index cannot do without. */
lochan_status metadata_build_for_index(struct table *table, lochan_error *err);

/* For the command config, after table_configure has made `changes`: saves the table, drops the
 * partitions that they switch off and builds those that they ask for. A refusal comes before any
 * change, and is all that a dry run does. */
lochan_status metadata_configure(struct table *table, const struct properties *changes,
                                 lochan_error *err);

/* Refuses a partition that a new table asks for and could not have. Needs the table's schema. */
lochan_status metadata_check_missing(const struct table *table, lochan_error *err);

#endif
