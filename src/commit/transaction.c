/* The commit protocol.
 *
 * A write with instant time T passes through these states. (L) marks a step under the table's lock.
 *
 *   begun      (L) heartbeat, T.commit.requested, T.inflight
 *   announced      a marker for each data file; (L) the marker of each new partition; one sync
 *   written        the data files, then what companions prepare; one sync
 *   committed  (L) the checks, the companions, then T_C.commit, whose atomic creation is the commit
 *   closed         markers removed, then the heartbeat
 *
 * On a merge-on-read table the action is deltacommit, and a data file may be a log. No log is ever
 * appended to, so it is announced and removed just as a base file is.
 *
 * A write that fails removes what its companions stored, its data files, its timeline files, its
 * markers and its heartbeat, in that order. If its process dies instead, the next writer does the
 * same, as a rollback instant.
 *
 * Invariants, which hold after a kill or a power cut at any point:
 *
 *   1. A data file exists only while its instant is on the timeline or archived. Readers take a
 *      file that is older than the timeline for committed, so a stray one would surface some day.
 *   2. A data file of a pending write has a marker, since Hudi's rollback looks nowhere else.
 *   3. A completed file is whole, and every file that it lists is durable. T has no other file.
 *   4. T and C are later than every time that was on the timeline when they were chosen.
 *   5. Nothing that the write read was changed between its snapshot and its commit (conflict.c).
 *   6. A lochan write is rolled back by lochan only when its process has let go of the heartbeat,
 *      or has lost its lease on it and so can change nothing more (storage/remote/lease.c).
 *   7. Companions have completed T before it is committed, and have undone it before it leaves the
 *      timeline (companion.h).
 *
 * No data is written under the lock, so writers that do not conflict run side by side. */
#include "commit/transaction.h"

#include "base/memory.h"
#include "base/utf8.h"
#include "commit/conflict.h"
#include "commit/markers.h"
#include "commit/recovery.h"
#include "commit/rollback.h"
#include "commit/transaction_state.h"
#include "table/instant_file.h"
#include "table/partition.h"

/* Removing an empty partition is not worth a long wait for the lock. */
enum { TIDY_WAIT_MS = 1000 };

/* ---- The lock ---- */

static lochan_status take_lock(struct table *table, int64_t wait_ms, struct table_lock **out,
                               lochan_error *err) {
    lochan_status status = lock_acquire(table, wait_ms, out, err);
    if (status == LOCHAN_CONFLICT && wait_ms == table->settings.lock_wait_ms)
        table->is_locked_out = true;
    return status;
}

lochan_status transaction_enter(struct transaction *transaction, int64_t wait_ms,
                                struct section *section, lochan_error *err) {
    struct table *table = transaction->table;
    *section = (struct section){.locked = {.table = table, .clock = &transaction->clock}};
    TRY(take_lock(table, wait_ms, &section->lock, err));
    table_foresee_reread(table);
    if (!transaction->heartbeat) storage_foresee(table->storage, STORAGE_LISTING, HEARTBEAT_FOLDER);
    return timeline_list(table->storage, table->layout.timeline_folder, &section->locked.timeline,
                         err);
}

void transaction_leave(struct section *section) {
    if (section->lock) instant_clock_let_pass(section->locked.clock);
    lock_release(section->lock);
    timeline_release(&section->locked.timeline);
}

/* The listing of a section that went well spares its caller another. */
static void keep_listing(struct transaction *transaction, struct section *section) {
    timeline_release(&transaction->listing);
    transaction->listing = section->locked.timeline;
    section->locked.timeline = (struct timeline){0};
}

struct timeline *transaction_listing(struct transaction *transaction) {
    return &transaction->listing;
}

/* ---- Beginning ---- */

static lochan_status create_instant(struct transaction *transaction, lochan_error *err) {
    struct storage *storage = transaction->table->storage;
    const char *folder = transaction->table->layout.timeline_folder;
    struct instant *instant = &transaction->instant;
    /* Hudi tells an overwrite from clustering by these two records, and fails if they are empty. */
    bool replaces = instant_is(instant, "replacecommit");
    struct commit_metadata workload = {.operation = "INSERT_OVERWRITE"};
    TRY(instant_file_write(storage, folder, instant,
                           replaces ? RECORD_REQUESTED_REPLACE : RECORD_NONE,
                           replaces ? json_object() : NULL, err));
    instant->state = INSTANT_INFLIGHT;
    return instant_file_write(storage, folder, instant, replaces ? RECORD_COMMIT : RECORD_NONE,
                              replaces ? commit_to_record(&workload) : NULL, err);
}

static lochan_status choose_time(struct transaction *transaction, struct locked_table *locked,
                                 lochan_error *err) {
    struct table *table = transaction->table;
    char time[INSTANT_TEXT_BYTES];
    /* Refusals come first, so that a wrong zone is not recorded. */
    TRY(conflict_check_restore(&locked->timeline, err));
    TRY(instant_clock_next(locked->clock, &locked->timeline, time, err));
    TRY(table->exists ? table_reread_metadata_lists(table, err) : companions_vet(table, err));
    if (!table->exists || table->has_unsaved_properties) TRY(table_save(table, err));

    TRY(recovery_run(locked, err));
    TRY(companions_admit(locked, err));
    if (strcmp(time, locked->clock->last) != 0)
        TRY(instant_clock_next(locked->clock, &locked->timeline, time, err));
    memcpy(transaction->time, time, strlen(time) + 1);
    return LOCHAN_OK;
}

lochan_status transaction_new(struct table *table, const char *action, struct transaction **out,
                              lochan_error *err) {
    struct transaction *transaction = *out = mem_calloc(1, sizeof *transaction);
    if (!transaction) return error_no_memory(err);
    transaction->table = table;
    transaction->instant = (struct instant){.time = transaction->time, .action = action};
    pthread_mutex_init(&transaction->mutex, NULL);
    return instant_clock_open(table->layout.timeline_zone, &transaction->arena, &transaction->clock,
                              err);
}

lochan_status transaction_reserve(struct table *table, bool replaces, struct transaction **out,
                                  lochan_error *err) {
    *out = NULL;
    const char *action = table->layout.table_type == TABLE_MERGE_ON_READ ? "deltacommit" : "commit";
    struct transaction *transaction = NULL;
    struct section section = {0};
    lochan_status status;
    TRY_OR_DONE(transaction_new(table, replaces ? "replacecommit" : action, &transaction, err));
    TRY_OR_DONE(transaction_enter(transaction, table->settings.lock_wait_ms, &section, err));
    TRY_OR_DONE(choose_time(transaction, &section.locked, err));
    keep_listing(transaction, &section);
    transaction->reservation = section.lock;
    section.lock = NULL;
done:
    transaction_leave(&section);
    if (status == LOCHAN_OK)
        *out = transaction;
    else
        transaction_close(transaction);
    return status;
}

static void end_reservation(struct transaction *transaction) {
    if (transaction->reservation) instant_clock_let_pass(&transaction->clock);
    lock_release(transaction->reservation);
    transaction->reservation = NULL;
}

lochan_status transaction_establish(struct transaction *transaction, lochan_error *err) {
    lochan_status status =
        heartbeat_start(transaction->table, transaction->time, &transaction->heartbeat, err);
    if (status == LOCHAN_OK) status = create_instant(transaction, err);
    end_reservation(transaction);
    return status;
}

lochan_status transaction_begin(struct table *table, bool replaces, struct transaction **out,
                                lochan_error *err) {
    TRY(transaction_reserve(table, replaces, out, err));
    lochan_status status = transaction_establish(*out, err);
    if (status == LOCHAN_OK) return LOCHAN_OK;
    transaction_close(*out);
    *out = NULL;
    return status;
}

const char *transaction_instant(const struct transaction *transaction) { return transaction->time; }

/* ---- Announcing ---- */

static lochan_status add_path(struct name_set *paths, const struct write_stat *file,
                              lochan_error *err) {
    struct arena scratch = {0};
    uint32_t number;
    const char *path = storage_join(&scratch, file->partition, file->file_name);
    lochan_status status =
        path ? name_set_add(paths, bytes_of(path), &number, err) : error_no_memory(err);
    arena_release(&scratch);
    return status;
}

struct announcement {
    struct transaction *transaction;
    const struct write_stat *files;
    size_t count;
    struct name_set partitions; /* that get a new file group */
    bool *exists;               /* for each of those */
};

static lochan_status mark_or_look(void *argument, size_t index, lochan_error *err) {
    struct announcement *all = argument;
    struct storage *storage = all->transaction->table->storage;
    if (index < all->count)
        return markers_write(storage, all->transaction->time, &all->files[index], err);
    index -= all->count;
    const char *partition = (const char *)name_set_get(&all->partitions, index).data;
    return partition_exists(storage, partition, &all->exists[index], err);
}

static lochan_status make_partitions(struct announcement *all, lochan_error *err) {
    struct transaction *transaction = all->transaction;
    struct table *table = transaction->table;
    struct buffer *made = &transaction->new_partitions;
    size_t first = BUFFER_COUNT(made, const char *);
    for (size_t i = 0; i < name_set_count(&all->partitions); i++) {
        if (all->exists[i]) continue;
        const char *copy = arena_text(&transaction->arena, name_set_get(&all->partitions, i));
        if (!copy) return error_no_memory(err);
        buffer_append(made, (const void *)&copy, sizeof copy);
    }
    TRY(buffer_status(made, err));
    size_t count = BUFFER_COUNT(made, const char *) - first;
    if (!count) return LOCHAN_OK;
    struct table_lock *lock;
    TRY(take_lock(table, table->settings.lock_wait_ms, &lock, err));
    struct name_list partitions = {BUFFER_ITEMS(made, const char *) + first, count};
    lochan_status status = partitions_create(table->storage, partitions, transaction->time, err);
    lock_release(lock);
    return status;
}

static lochan_status announce(struct announcement *all, lochan_error *err) {
    struct transaction *transaction = all->transaction;
    uint32_t number;
    for (const struct write_stat *file = all->files; file < all->files + all->count; file++) {
        TRY(add_path(&transaction->files, file, err));
        marker_list_add(&transaction->markers, transaction->time, file, &transaction->arena);
        if (!file->previous_instant)
            TRY(name_set_add(&all->partitions, bytes_of(file->partition), &number, err));
    }
    size_t partition_count = name_set_count(&all->partitions);
    all->exists = arena_alloc(&transaction->arena, partition_count, sizeof *all->exists);
    if (!all->exists) return error_no_memory(err);
    TRY(storage_overlap(transaction->table->storage, all->count + partition_count, mark_or_look,
                        all, err));
    return make_partitions(all, err);
}

lochan_status transaction_announce(struct transaction *transaction, const struct write_stat *files,
                                   size_t count, lochan_error *err) {
    struct announcement all = {transaction, files, .count = count};
    pthread_mutex_lock(&transaction->mutex);
    lochan_status status = announce(&all, err);
    pthread_mutex_unlock(&transaction->mutex);
    name_set_release(&all.partitions);
    return status == LOCHAN_OK ? storage_sync(transaction->table->storage, err) : status;
}

/* Removes the announced files that are not in `kept`. */
static lochan_status remove_files(const struct transaction *transaction,
                                  const struct name_set *kept, lochan_error *err) {
    size_t count = 0;
    const char **paths =
        (const char **)mem_calloc(name_set_count(&transaction->files), sizeof *paths);
    if (!paths) return error_no_memory(err);
    for (size_t i = 0; i < name_set_count(&transaction->files); i++) {
        struct bytes path = name_set_get(&transaction->files, i);
        if (name_set_find(kept, path) == NAME_ABSENT) paths[count++] = (const char *)path.data;
    }
    lochan_status status = storage_remove_all(transaction->table->storage, paths, count, err);
    mem_free((void *)paths);
    return status;
}

/* ---- Committing ---- */

/* Readers find files by listing, so one that the commit leaves out must not stay. */
lochan_status transaction_settle_files(const struct transaction *transaction,
                                       const struct table_event *event, lochan_error *err) {
    const struct commit_metadata *metadata = event->commit;
    struct name_set listed = {0};
    lochan_status status = LOCHAN_OK;
    for (size_t i = 0; i < metadata->stat_count; i++)
        TRY_OR_DONE(add_path(&listed, &metadata->stats[i], err));
    TRY_OR_DONE(remove_files(transaction, &listed, err));
    TRY_OR_DONE(companions_prepare(transaction->table, event, err));
    status = storage_sync(transaction->table->storage, err);
done:
    name_set_release(&listed);
    return status;
}

static lochan_status publish(struct transaction *transaction, const char *path, struct bytes body,
                             lochan_error *err) {
    struct storage *storage = transaction->table->storage;
    lochan_status status = storage_put(storage, path, body, STORAGE_PUBLISH, err);
    if (status != LOCHAN_OK) {
        struct storage_entry entry;
        lochan_status found = storage_stat(storage, path, &entry, NULL);
        if (found == LOCHAN_NOT_FOUND && !storage_has_write_in_flight(storage))
            return error_wrap(err, status, "committing");
        /* If it is there, readers may have seen it, and all that is left is to make it durable. */
        if (found == LOCHAN_OK && !storage_is_remote(storage))
            found = storage_put(storage, path, body, STORAGE_REPLACE, NULL);
        if (found != LOCHAN_OK) {
            transaction->outcome = OUTCOME_UNCERTAIN;
            return error_wrap(err, LOCHAN_UNCERTAIN,
                              "commit %s may or may not have landed; look for it in the timeline",
                              transaction->time);
        }
    }
    transaction->outcome = OUTCOME_COMMITTED;
    return LOCHAN_OK;
}

lochan_status transaction_complete(struct transaction *transaction, const struct section *section,
                                   const struct table_event *event, const char *action,
                                   struct bytes body, char completion[INSTANT_TEXT_BYTES],
                                   lochan_error *err) {
    const struct locked_table *locked = &section->locked;
    TRY(companions_complete(locked, event, err));
    TRY(instant_clock_next(locked->clock, &locked->timeline, completion, err));
    struct instant completed = {transaction->time, completion, action, INSTANT_COMPLETED};
    const char *path =
        instant_path(&transaction->arena, locked->timeline.folder, &completed, INSTANT_COMPLETED);
    if (!path) return error_no_memory(err);
    TRY(lock_check(section->lock, err));
    return publish(transaction, path, body, err);
}

lochan_status transaction_commit(struct transaction *transaction,
                                 const struct commit_metadata *metadata,
                                 const struct read_set *reads, char completion[INSTANT_TEXT_BYTES],
                                 lochan_error *err) {
    if (metadata->batch_id && !utf8_is_valid(bytes_of(metadata->batch_id)))
        return error_set(err, LOCHAN_USAGE, "the batch id is not UTF-8");
    enum instant_record kind =
        instant_is(&transaction->instant, "replacecommit") ? RECORD_REPLACE_COMMIT : RECORD_COMMIT;
    struct table_event event = {EVENT_WRITE, transaction->time, .commit = metadata};
    struct buffer body = {0};
    struct section section = {0};
    lochan_status status;
    TRY_OR_DONE(instant_file_encode(kind, commit_to_record(metadata), &body, err));
    TRY_OR_DONE(transaction_settle_files(transaction, &event, err));
    TRY_OR_DONE(
        transaction_enter(transaction, transaction->table->settings.lock_wait_ms, &section, err));
    TRY_OR_DONE(table_reread_metadata_lists(transaction->table, err));
    TRY_OR_DONE(conflict_check(&section.locked, transaction->time, metadata, reads,
                               &event.shares_groups, err));
    TRY_OR_DONE(transaction_complete(transaction, &section, &event, transaction->instant.action,
                                     buffer_bytes(&body), completion, err));
    keep_listing(transaction, &section);
done:
    transaction_leave(&section);
    buffer_release(&body);
    event.completion = completion;
    if (status == LOCHAN_OK) companions_committed(transaction->table, &event);
    return status;
}

/* ---- Closing ---- */

/* An empty partition does no harm, so a failure here is passed over. */
static void remove_new_partitions(struct transaction *transaction) {
    struct name_list partitions = {BUFFER_ITEMS(&transaction->new_partitions, const char *),
                                   BUFFER_COUNT(&transaction->new_partitions, const char *)};
    if (!partitions.count) return;
    struct section section;
    int64_t wait_ms = MIN(transaction->table->settings.lock_wait_ms, TIDY_WAIT_MS);
    if (transaction_enter(transaction, wait_ms, &section, NULL) == LOCHAN_OK)
        (void)rollback_empty_partitions(&section.locked, transaction->time, partitions, NULL);
    transaction_leave(&section);
}

/* The plan is left for whoever comes next. */
static lochan_status return_plan(struct transaction *transaction, lochan_error *err) {
    const struct table *table = transaction->table;
    const char *inflight = instant_path(&transaction->arena, table->layout.timeline_folder,
                                        &transaction->instant, INSTANT_INFLIGHT);
    TRY(inflight ? storage_sync(table->storage, err) : error_no_memory(err));
    TRY(storage_remove(table->storage, inflight, err));
    return storage_sync(table->storage, err);
}

static lochan_status clear_up(struct transaction *transaction, lochan_error *err) {
    /* The next writer sees whether it landed, and acts on that. */
    if (transaction->outcome == OUTCOME_UNCERTAIN) return LOCHAN_OK;
    /* Markers that outlast a commit's heartbeat go when it is archived. */
    if (transaction->outcome == OUTCOME_COMMITTED) {
        /* An earlier runner of a plan may have left markers too. */
        bool is_write = !transaction->keeps_plan && instant_is_write(&transaction->instant);
        TRY(markers_abandon(transaction->table->storage, transaction->time,
                            is_write ? &transaction->markers : NULL, err));
        return heartbeat_abandon(transaction->table->storage, transaction->time, err);
    }
    if (storage_has_write_in_flight(transaction->table->storage))
        return error_set(err, LOCHAN_IO, "a request that got no answer may yet take effect");
    if (!transaction->is_superseded)
        TRY(companions_abort(transaction->table, transaction->time, err));
    TRY(remove_files(transaction, &(struct name_set){0}, err));
    remove_new_partitions(transaction);
    if (transaction->is_superseded)
        TRY(storage_sync(transaction->table->storage, err));
    else if (transaction->keeps_plan)
        TRY(return_plan(transaction, err));
    else
        TRY(rollback_erase_instant(transaction->table, &transaction->instant, err));
    return rollback_forget_writer(transaction->table->storage, transaction->time, err);
}

void transaction_close(struct transaction *transaction) {
    if (!transaction) return;
    end_reservation(transaction);
    lochan_error problem;
    /* Without a heartbeat there is no instant, and its time may be another writer's by now. */
    if (transaction->heartbeat && clear_up(transaction, &problem) != LOCHAN_OK)
        context_warn(transaction->table->context, "the next write will clear up after %s: %s",
                     transaction->time, problem.message);
    heartbeat_stop(transaction->heartbeat);
    pthread_mutex_destroy(&transaction->mutex);
    timeline_release(&transaction->listing);
    name_set_release(&transaction->files);
    buffer_release(&transaction->new_partitions);
    arena_release(&transaction->arena);
    mem_free(transaction);
}

lochan_status commit_find_batch(const struct table *table, const char *batch_id,
                                const struct instant **out, lochan_error *err) {
    return timeline_find_batch(table->storage, &table->timeline, batch_id, out, err);
}

lochan_status commit_save_table(struct table *table, lochan_error *err) {
    struct table_lock *lock;
    TRY(take_lock(table, table->settings.lock_wait_ms, &lock, err));
    lochan_status status = table_save(table, err);
    lock_release(lock);
    return status;
}
