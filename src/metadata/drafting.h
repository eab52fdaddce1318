/* Other processes write a commit's logs in the partitions that have an entry for each row, so that
 * no key comes to the one that commits. Some collect the entries of its data files into parcels,
 * each file group's always into the same one. Others turn parcels into drafts (commit/drafts.h).
 * The commit moves those in as it prepares; where they no longer fit, it does without them. */
#ifndef LOCHAN_METADATA_DRAFTING_H
#define LOCHAN_METADATA_DRAFTING_H

#include "metadata/entries.h"

/* ---- The process that commits ---- */

/* Before the others start: sets the horizon of `out`, and says over how many file groups at most
 * the entries spread, or 0 if there are none. Leaves in `commit`, by `arena`, the files that count.
 */
lochan_status drafting_begin(const struct table *table, struct commit_metadata *commit,
                             struct arena *arena, struct drafted_entries *out, size_t *group_count,
                             lochan_error *err);

/* ---- The others ---- */

/* Appends the entries of `commit`, which has some file groups of the pending write `time`. The same
 * files give the same bytes. */
lochan_status drafting_collect(const struct table *table, const char *time,
                               const struct commit_metadata *commit, struct sink_parcels parcels,
                               bool *needs_latest_snapshot, lochan_error *err);

/* Writes the logs below `folder`, and appends a struct write_stat for each. */
lochan_status drafting_write(const struct table *table, const char *time, const char *folder,
                             const struct bytes *parcels, size_t count, struct arena *arena,
                             struct buffer *stats, lochan_error *err);

#endif
