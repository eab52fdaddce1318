#include "storage/hdfs/hdfs.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/memory.h"
#include "base/system.h"
#include "storage/hdfs/change.h"
#include "storage/hdfs/look.h"

static lochan_status hdfs_put(struct storage *self, const char *path, struct bytes body,
                              enum storage_put_mode mode, lochan_error *err) {
    return hdfs_publish((struct hdfs *)self, path, (struct hdfs_content){.bytes = body},
                        mode == STORAGE_REPLACE, err);
}

static lochan_status hdfs_make_folder(struct storage *self, const char *path, lochan_error *err) {
    struct hdfs_call call = {"PUT", "MKDIRS", path, .is_fenced = true};
    return hdfs_command((struct hdfs *)self, &call, err);
}

static void hdfs_close(struct storage *self) {
    struct hdfs *hdfs = (struct hdfs *)self;
    remote_release(&hdfs->remote);
    hdfs_disconnect(hdfs);
    pthread_mutex_destroy(&hdfs->mutex);
    arena_release(&hdfs->arena);
    mem_free(hdfs);
}

static const struct storage_ops hdfs_ops = {
    .list = hdfs_list,
    .stat = hdfs_stat,
    .put = hdfs_put,
    .make_folder = hdfs_make_folder,
    .move = hdfs_move,
    .remove = hdfs_remove,
    .sync = remote_sync,
    .note_durable = remote_note_durable,
    .hold = remote_hold,
    .open_reader = remote_open_reader,
    .create = hdfs_create,
    .close = hdfs_close,
    .read_all = remote_read_all,
};

static const struct remote_ops hdfs_remote_ops = {
    .fetch = hdfs_fetch,
    .swap = hdfs_swap,
    .read_tail = hdfs_read_tail,
    .read_range = hdfs_read_range,
};

lochan_status hdfs_storage_open(const char *location, struct storage **out, lochan_error *err) {
    struct hdfs *hdfs = mem_calloc(1, sizeof *hdfs);
    if (!hdfs) return error_no_memory(err);
    pthread_mutex_init(&hdfs->mutex, NULL);
    lochan_status status = remote_init(&hdfs->remote, &hdfs_ops, &hdfs_remote_ops, "", err);
    if (status == LOCHAN_OK)
        status = hdfs_address_parse(location, &hdfs->arena, &hdfs->address, err);
    hdfs->remote.base.location = hdfs->address.location;
    if (status == LOCHAN_OK)
        *out = &hdfs->remote.base;
    else
        hdfs_close(&hdfs->remote.base);
    return status;
}
