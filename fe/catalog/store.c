#include "fe/catalog/store.h"
#include "sql/base/clock.h"
#include <fcntl.h>
#include <sqlite3.h>
#include <stdlib.h>
#include <unistd.h>

#define FORMAT_VERSION 1
#define LOG_ENTRIES_KEPT 100000
#define FIRST_ID 10001

typedef struct {
    sqlite3_stmt *put, *remove, *read;
} RowStatements;

struct Store {
    sqlite3 *db;
    bool writing;
    RowStatements rows[RECORD_KIND_COUNT];
    sqlite3_stmt *append_log, *trim_log, *put_counters;
};

static Status check(Store *store, int code, Error *err)
{
    if (code == SQLITE_OK || code == SQLITE_DONE || code == SQLITE_ROW)
        return OK;
    Status status = code == SQLITE_CORRUPT || code == SQLITE_NOTADB ? ERR_CORRUPT : ERR_IO;
    return fail(err, status, "the catalog: %s", sqlite3_errmsg(store->db));
}

static Status execute(Store *store, const char *sql, Error *err)
{
    return check(store, sqlite3_exec(store->db, sql, NULL, NULL, NULL), err);
}

/* The statement lasts until store_close. */
static Status prepare(Store *store, const char *sql, sqlite3_stmt **out, Error *err)
{
    return check(store, sqlite3_prepare_v2(store->db, sql, -1, out, NULL), err);
}

static Status run(Store *store, sqlite3_stmt *statement, Error *err)
{
    sqlite3_step(statement);
    return check(store, sqlite3_reset(statement), err);
}

static Status bind_blob(Store *store, sqlite3_stmt *statement, int position, Str bytes, Error *err)
{
    return check(store, sqlite3_bind_blob64(statement, position, bytes.data, bytes.length, SQLITE_STATIC),
                 err);
}

static Str column_blob(sqlite3_stmt *statement)
{
    const char *data = sqlite3_column_blob(statement, 0);
    return (Str){data, (size_t)sqlite3_column_bytes(statement, 0)};
}

/* The first columns of a query's only row. */
static Status query_numbers(Store *store, const char *sql, uint64_t *out, int count, Error *err)
{
    sqlite3_stmt *query;
    TRY(prepare(store, sql, &query, err));
    bool found = sqlite3_step(query) == SQLITE_ROW;
    for (int i = 0; found && i < count; i++)
        out[i] = (uint64_t)sqlite3_column_int64(query, i);
    TRY(check(store, sqlite3_finalize(query), err));
    return found ? OK : fail(err, ERR_CORRUPT, "the catalog gives no row for: %s", sql);
}

static Status create_catalog(Store *store, Arena *arena, Error *err)
{
    Str sql =
        str_format(arena,
                   "PRAGMA user_version = %d;"
                   "CREATE TABLE edit_log (version INTEGER PRIMARY KEY, time INTEGER, description TEXT);"
                   "CREATE TABLE counters (cluster_id INTEGER PRIMARY KEY, version INTEGER, next_id INTEGER);"
                   "INSERT INTO counters VALUES ((random() & 0x7fffffff) | 1, 0, %d)",
                   FORMAT_VERSION, FIRST_ID);
    return execute(store, sql.data, err);
}

/* A new kind of record needs no new format: an older catalog just has none of them. */
static Status create_tables(Store *store, bool is_new, Arena *arena, Error *err)
{
    TRY(execute(store, "BEGIN", err));
    if (is_new)
        TRY(create_catalog(store, arena, err));
    for (RecordKind kind = 0; kind < RECORD_KIND_COUNT; kind++) {
        Str sql = str_format(
            arena, "CREATE TABLE IF NOT EXISTS %s (key BLOB PRIMARY KEY, record BLOB NOT NULL) WITHOUT ROWID",
            record_types[kind].table);
        TRY(execute(store, sql.data, err));
    }
    return execute(store, "COMMIT", err);
}

static Status prepare_statements(Store *store, Arena *arena, Error *err)
{
    for (RecordKind kind = 0; kind < RECORD_KIND_COUNT; kind++) {
        const char *table = record_types[kind].table;
        RowStatements *rows = &store->rows[kind];
        Str put =
            str_format(arena, "INSERT INTO %s VALUES (?1, ?2) ON CONFLICT DO UPDATE SET record = ?2", table);
        TRY(prepare(store, put.data, &rows->put, err));
        TRY(prepare(store, str_format(arena, "DELETE FROM %s WHERE key = ?", table).data, &rows->remove,
                    err));
        TRY(prepare(store, str_format(arena, "SELECT record FROM %s WHERE key = ?", table).data, &rows->read,
                    err));
    }
    TRY(prepare(store, "INSERT INTO edit_log VALUES (?, ?, ?)", &store->append_log, err));
    TRY(prepare(store, "DELETE FROM edit_log WHERE version <= ?", &store->trim_log, err));
    return prepare(store, "UPDATE counters SET version = ?, next_id = ?", &store->put_counters, err);
}

static Status load_records(Store *store, RecordKind kind, Snapshot *state, Arena *arena, Error *err)
{
    sqlite3_stmt *query;
    TRY(prepare(store, str_format(arena, "SELECT record FROM %s", record_types[kind].table).data, &query,
                err));
    while (sqlite3_step(query) == SQLITE_ROW) {
        MapEntry *entry;
        TRY(record_decode(kind, column_blob(query), &entry, err));
        state_put(state, kind, entry);
        map_entry_release(entry);
    }
    return check(store, sqlite3_finalize(query), err);
}

static Status load(Store *store, const char *path, Snapshot *state, Arena *arena, Error *err)
{
    TRY(check(store, sqlite3_open_v2(path, &store->db, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, NULL),
              err));
    uint64_t format, counters[3];
    TRY(query_numbers(store, "PRAGMA user_version", &format, 1, err));
    if (format != 0 && format != FORMAT_VERSION)
        return fail(err, ERR_CORRUPT, "the catalog has format %" PRIu64 ", and this build reads format %d",
                    format, FORMAT_VERSION);
    TRY(execute(store, "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL", err));
    TRY(create_tables(store, format == 0, arena, err));
    TRY(prepare_statements(store, arena, err));
    TRY(query_numbers(store, "SELECT cluster_id, version, next_id FROM counters", counters, 3, err));
    state->counters = (Counters){counters[0], counters[1], counters[2]};
    for (RecordKind kind = 0; kind < RECORD_KIND_COUNT; kind++)
        if (!record_types[kind].on_disk_only)
            TRY(load_records(store, kind, state, arena, err));
    return OK;
}

Status store_open(const char *path, Snapshot *state, Store **out, Error *err)
{
    /* It holds password verifiers, and SQLite would make it readable by all. */
    int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (fd < 0)
        return fail_errno(err, "cannot open %s", path);
    close(fd);

    Store *store = heap_new(sizeof *store);
    Arena scratch = {0};
    Status status = load(store, path, state, &scratch, err);
    arena_free(&scratch);
    if (status != OK) {
        store_close(store);
        return error_context(err, "opening %s", path);
    }
    *out = store;
    return OK;
}

void store_close(Store *store)
{
    for (sqlite3_stmt *statement; store->db && (statement = sqlite3_next_stmt(store->db, NULL));)
        sqlite3_finalize(statement);
    sqlite3_close(store->db);
    free(store);
}

Status store_read(Store *store, RecordKind kind, Str key, Arena *arena, Str *record, Error *err)
{
    sqlite3_stmt *read = store->rows[kind].read;
    TRY(bind_blob(store, read, 1, key, err));
    *record = sqlite3_step(read) == SQLITE_ROW ? str_copy(arena, column_blob(read)) : (Str){0};
    return check(store, sqlite3_reset(read), err);
}

static Status write_row(Store *store, const RowChange *row, Error *err)
{
    bool removes = row->record.length == 0;
    sqlite3_stmt *statement = removes ? store->rows[row->kind].remove : store->rows[row->kind].put;
    TRY(bind_blob(store, statement, 1, row->key, err));
    if (!removes)
        TRY(bind_blob(store, statement, 2, row->record, err));
    return run(store, statement, err);
}

/* SQLite rolls back by itself after some errors, even those of a read. */
static Status require_transaction(Store *store, Error *err)
{
    return sqlite3_get_autocommit(store->db) ? fail(err, ERR_IO, "the catalog's transaction was lost") : OK;
}

Status store_write(Store *store, const Edit *edit, Error *err)
{
    if (!store->writing)
        TRY(execute(store, "BEGIN IMMEDIATE", err));
    store->writing = true;
    TRY(require_transaction(store, err));
    FOR_EACH (row, edit->rows)
        TRY(write_row(store, row, err));
    sqlite3_bind_int64(store->append_log, 1, (int64_t)edit->state.counters.version);
    sqlite3_bind_int64(store->append_log, 2, clock_wall());
    sqlite3_bind_text(store->append_log, 3, edit->description.data, (int)edit->description.length,
                      SQLITE_STATIC);
    return run(store, store->append_log, err);
}

Status store_commit(Store *store, Counters counters, Error *err)
{
    TRY(require_transaction(store, err));
    store->writing = false;
    sqlite3_bind_int64(store->trim_log, 1, (int64_t)counters.version - LOG_ENTRIES_KEPT);
    TRY(run(store, store->trim_log, err));
    sqlite3_bind_int64(store->put_counters, 1, (int64_t)counters.version);
    sqlite3_bind_int64(store->put_counters, 2, (int64_t)counters.next_id);
    TRY(run(store, store->put_counters, err));
    return execute(store, "COMMIT", err);
}

void store_rollback(Store *store)
{
    store->writing = false;
    sqlite3_exec(store->db, "ROLLBACK", NULL, NULL, NULL);
}
