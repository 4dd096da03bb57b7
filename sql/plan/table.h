/* sql/plan/table.h: what the engine knows about a stored table. The catalog owns it, and keeps it
 * unchanged for as long as a statement holds its snapshot. */
#pragma once
#include "sql/plan/expr.h"

/* Estimates, kept current by loads. Never relied on for a result. */
typedef struct {
    double distinct; /* 0 if unknown */
    double null_fraction;
    double width;   /* mean bytes of a text value */
    Value min, max; /* NULL if unknown */
} ColumnStatistics;

typedef struct {
    uint32_t field; /* names the column in segment files; never reused within a table */
    Str name;
    Type type;
    bool nullable;
    Str default_sql; /* an expression; empty for none */
    Str comment;
    ColumnStatistics statistics;
} TableColumn;

typedef struct {
    uint64_t id;
    Str database, name;
    LIST(TableColumn) columns;
    uint32_t key_count; /* each segment is sorted by this many leading columns, NULLs first */
    bool unique;        /* no two live rows agree in those, and the hash columns are among them */

    /* A row's shard is hash_bucket(batch_hash(these positions), shard_count); any shard if none. */
    LIST(uint32_t) hash_columns;
    uint32_t shard_count;
    uint64_t group; /* tables of one group keep equal shard numbers on the same backends */
    uint64_t rows;
} Table;
