#include "commands.h"

#define ON(command) (1U << COMMAND_##command)
#define ROW_WRITES (ON(UPSERT) | ON(INSERT) | ON(OVERWRITE))
#define READS (ON(SCAN) | ON(GET))
#define WRITES (ROW_WRITES | ON(DELETE))
#define REORGANIZING (ON(COMPACT) | ON(CLUSTER))
#define SERVICES                                                                                   \
    (REORGANIZING | ON(REINDEX) | ON(CLEAN) | ON(SAVEPOINT) | ON(RESTORE) | ON(ROLLBACK) |         \
     ON(CHECK))
#define TRIALS (ON(LOCATE) | ON(ADVISE))
#define ALL ((1U << COMMAND_COUNT) - 1)

#define LAYOUT_OF(commands) (commands), FLAG_OPTION, "Layout (needed once; the table remembers it)"
#define LAYOUT LAYOUT_OF(WRITES | ON(INGEST) | ON(CREATE))
/* What another writer's table may need before its first change. */
#define FIRST_CHANGE LAYOUT_OF(WRITES | ON(INGEST) | ON(CREATE) | SERVICES | TRIALS)
#define INPUT WRITES | TRIALS | ON(CREATE) | ON(INSPECT), FLAG_OPTION, INPUT_GROUP
#define OUTPUT READS | ON(LOCATE) | ON(INSPECT), FLAG_OWN, "Output"
#define STREAM ON(INGEST), FLAG_OPTION, OPTIONS
#define MESSAGES ON(INGEST), FLAG_OPTION, INPUT_GROUP
#define INPUT_GROUP "Input (where it cannot tell)"
#define OPTIONS "Options"
#define GENERAL "General"

// clang-format off
const struct flag flags[] = {
    {"from", "SOURCE", ON(INGEST), FLAG_OWN, OPTIONS, "where the changes come from", 0},
    {"once", NULL, STREAM, "apply what is there now, and exit", 0},
    {"start", "PLACE", STREAM, "at first begin at earliest, latest, a time or offsets", 0},
    {"reset", NULL, STREAM, "only make --start the stored position", 0},
    {"source-table", "NAME", STREAM, "take this table of a shared topic, such as shop.orders_*", 0},
    {"commit-seconds", "N", STREAM, "commit every N seconds; default: 60", 0},
    {"commit-changes", "N", STREAM, "or once N changes wait; default: 1000000", 0},
    {"dead-letters", "FILE", STREAM, "append bad messages to FILE, and go on", 0},
    {"metrics", "FILE", STREAM, "keep the status in FILE, for Prometheus", 0},
    {"like", "FILE", ON(CREATE), FLAG_OWN, OPTIONS, "take the columns from a file of rows", 0},
    {"schema", "FILE.avsc", ON(CREATE) | ON(INGEST), FLAG_OPTION, OPTIONS, "take the columns from an Avro schema", 0},
    {"bulk", NULL, ON(INSERT), FLAG_OPTION, OPTIONS, "write new files and leave the others alone", 0},
    {"drop-duplicates", NULL, ON(INSERT), FLAG_OPTION, OPTIONS,
     "skip a key that is repeated or already stored", 0},
    {"allow-duplicates", NULL, ON(INSERT), FLAG_OPTION, OPTIONS, "store such a key again", 0},
    {"all", NULL, ON(OVERWRITE), FLAG_OPTION, OPTIONS, "replace the whole table", 0},
    {"columns", "A,B", READS | ON(INGEST), FLAG_OPTION, OPTIONS, "only these columns, in this order", 0},
    {"where", "EXPR", ON(INGEST) | ON(SCAN) | ON(DELETE), FLAG_OPTION, OPTIONS,
     "only the rows for which this SQL condition is true", 0},
    {"limit", "N", ON(SCAN), FLAG_OPTION, OPTIONS, "at most N rows", 0},
    {"archived", NULL, ON(TIMELINE), FLAG_OPTION, OPTIONS, "list the archived instants too", 0},
    {"meta", NULL, READS, FLAG_OPTION, OPTIONS, "add Hudi's five _hoodie_ columns", 0},
    {"read-optimized", NULL, READS, FLAG_OPTION, OPTIONS,
     "read the base files alone, without their logs", 0},
    {"as-of", "TIME", READS, FLAG_OPTION, OPTIONS, "the table as it was at TIME", 0},
    {"since", "TIME", ON(SCAN), FLAG_OPTION, OPTIONS,
     "only rows of commits completed after TIME, or `earliest`", 0},
    {"until", "TIME", ON(SCAN), FLAG_OPTION, OPTIONS, "and at or before TIME", 0},
    {"deletes", NULL, ON(SCAN), FLAG_OPTION, OPTIONS,
     "with --since, add deleted rows, marked _hoodie_is_deleted", 0},
    {"rows", NULL, ON(INSPECT), FLAG_OWN, OPTIONS, "print the rows as a write would read them", 0},
    {"add-columns", NULL, ROW_WRITES | TRIALS, FLAG_OPTION, OPTIONS, "add new columns to the table", 0},
    {"missing", "null|keep", ROW_WRITES | TRIALS | ON(INGEST), FLAG_OPTION, OPTIONS,
     "set a missing column to null, or keep its stored value", 0},
    {"batch-id", "ID", WRITES, FLAG_OPTION, OPTIONS, "a write with the same ID is applied once", 0},
    {"replay", NULL, ON(ADVISE), FLAG_OPTION, OPTIONS, "write the batches into a sample of the table", 0},
    {"sample", "PERCENT", ON(ADVISE), FLAG_OPTION, OPTIONS, "the size of that sample; default: 10", 0},
    {"sort-by", "A,B", ON(CLUSTER), FLAG_OPTION, OPTIONS, "sort each partition by these columns", 0},
    {"if-due", NULL, REORGANIZING, FLAG_OPTION, OPTIONS, "only if the table's settings call for it", 0},
    {"schedule", NULL, REORGANIZING, FLAG_OPTION, OPTIONS, "only write the plan, for a later run", 0},
    {"delete", NULL, ON(SAVEPOINT), FLAG_OWN, OPTIONS, "delete the savepoint", 0},
    {"repair", NULL, ON(CHECK), FLAG_OPTION, OPTIONS, "show a plan, mend what is safe, and check again", 0},
    {"dry-run", NULL, WRITES | SERVICES, FLAG_OPTION, OPTIONS,
     "check and count, but change nothing", 0},

    {"key", "A,B", LAYOUT, "the columns that identify a row", 0},
    {"partition", "A,B", LAYOUT, "the columns that choose a row's folder", 0},
    {"order-by", "COL", LAYOUT, "of two rows with one key, the greater COL wins", 0},
    {"type", "cow|mor", LAYOUT, "the table type: copy-on-write or merge-on-read", 0},
    {"table-version", "8|9", LAYOUT, "Hudi's table version: 8 is Hudi 1.0's, 9 is 1.1's", 0},
    {"index", "KIND", FIRST_CHANGE,
     "how keys are found. Unique in a partition: bloom (default),\n"
     "simple, bucket, consistent-bucket, partitioned-record. In the\n"
     "table: global-bloom, global-simple, record, state, hbase", 0},
    {"buckets", "N", FIRST_CHANGE, "with a bucket index, the buckets of each partition", 0},
    {"hbase-gateway", "URL", FIRST_CHANGE, "for --index hbase: HBase's REST gateway", 0},
    {"hbase-table", "NAME", FIRST_CHANGE, "for --index hbase: the HBase table that holds it", 0},
    {"timeline-zone", "ZONE", READS | FIRST_CHANGE, "the time zone of another writer's timeline", 0},

    {"source-zone", "ZONE", MESSAGES, "the time zone of Canal's host, for TIMESTAMP columns", 0},
    {"time-units", "COL=UNIT,...", MESSAGES, "what a number counts: millis, micros or nanos", 0},
    {"decimals", "precise|string", MESSAGES, "Debezium's decimal.handling.mode", 0},
    {"input-format", "FORMAT", ON(INGEST) | INPUT, "csv, jsonl, parquet; to ingest, canal or debezium", 0},
    {"delimiter", "CHAR", INPUT, "what separates CSV fields, such as ';' or tab", 0},
    {"decimal-mark", "CHAR", INPUT, "'.' or ','", 0},
    {"date-order", "dmy|mdy", INPUT, "how to read a date such as 03/04/2025", 0},
    {"header-line", "N", INPUT, "the line that names the columns, from 1", 0},
    {"encoding", "NAME", INPUT, "utf-8, utf-16le, utf-16be, latin1 or windows-1252", 0},
    {"null-text", "TEXT", INPUT, "an unquoted CSV field that means null, such as NA", 0},

    {"format", "FORMAT", OUTPUT, "table, csv, jsonl or parquet", 0},
    {"output", "FILE", OUTPUT, "write to FILE, in the format that its name suggests", 'o'},

    {"json", NULL, ALL, FLAG_OWN, GENERAL, "print the result as JSON", 0},
    {"quiet", NULL, ALL, FLAG_OWN, GENERAL, "print no summary, warning or progress", 'q'},
    {"threads", "N", ALL, FLAG_OPTION, GENERAL, "default: one for each processor", 0},
    {"memory", "SIZE", ALL, FLAG_OPTION, GENERAL, "the memory to work in; default: 512M, or less in a cgroup", 0},
    {"set", "KEY=VALUE", ALL, FLAG_REPEATS, GENERAL, "an option by Hudi's name; may be repeated", 0},
    {"config", "FILE", ALL, FLAG_REPEATS, GENERAL, "such options from a properties file", 0},
    {"help", NULL, ALL, FLAG_OWN, GENERAL, "show this help", 'h'},
    {"version", NULL, ALL, FLAG_OWN, GENERAL, "show the release", 0},
    {0},
};
// clang-format on
