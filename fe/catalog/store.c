#include "fe/catalog/store.h"
#include "sql/base/clock.h"
#include <fcntl.h>
#include <sqlite3.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define LOG_ENTRIES_KEPT 100000
#define HISTORY_ENTRIES_KEPT 10000
#define READER_PATIENCE_MILLIS 1000
#define FIRST_ID 10001

typedef struct {
    sqlite3_stmt *put, *remove, *read;
} RowStatements;

struct Store {
    sqlite3 *db;
    bool writing;
    _Atomic int64_t busy_since; /* or 0 */
    RowStatements rows[RECORD_KIND_COUNT];
    sqlite3_stmt *append_log, *trim_log, *append_history, *trim_history, *put_counters, *put_position;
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
    store->busy_since = clock_monotonic();
    int code = sqlite3_exec(store->db, sql, NULL, NULL, NULL);
    store->busy_since = 0;
    return check(store, code, err);
}

/* The statement lasts until store_close. */
static Status prepare(Store *store, const char *sql, sqlite3_stmt **out, Error *err)
{
    return check(store, sqlite3_prepare_v2(store->db, sql, -1, out, NULL), err);
}

static Status run(Store *store, sqlite3_stmt *statement, Error *err)
{
    store->busy_since = clock_monotonic();
    sqlite3_step(statement);
    store->busy_since = 0;
    return check(store, sqlite3_reset(statement), err);
}

static Status bind_blob(Store *store, sqlite3_stmt *statement, int position, Str bytes, Error *err)
{
    return check(store, sqlite3_bind_blob64(statement, position, bytes.data, bytes.length, SQLITE_STATIC),
                 err);
}

static Str column_blob(sqlite3_stmt *statement, int column)
{
    const char *data = sqlite3_column_blob(statement, column);
    return (Str){data, (size_t)sqlite3_column_bytes(statement, column)};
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
                   CATALOG_FORMAT, FIRST_ID);
    return execute(store, sql.data, err);
}

/* A new kind of record needs no new format: an older catalog just has none of them. */
static Status create_tables(Store *store, bool is_new, Arena *arena, Error *err)
{
    TRY(execute(store, "BEGIN", err));
    if (is_new)
        TRY(create_catalog(store, arena, err));
    TRY(execute(
        store,
        "CREATE TABLE IF NOT EXISTS history (id INTEGER PRIMARY KEY, version INTEGER, time INTEGER, "
        "user BLOB, host BLOB, description TEXT);"
        "CREATE TABLE IF NOT EXISTS log_position (id INTEGER PRIMARY KEY, stamp INTEGER, volume INTEGER)",
        err));
    for (RecordKind kind = 0; kind < RECORD_KIND_COUNT; kind++) {
        Str sql = str_format(
            arena, "CREATE TABLE IF NOT EXISTS %s (key BLOB PRIMARY KEY, record BLOB NOT NULL) WITHOUT ROWID",
            record_types[kind]->table);
        TRY(execute(store, sql.data, err));
    }
    return execute(store, "COMMIT", err);
}

static Status prepare_statements(Store *store, Arena *arena, Error *err)
{
    for (RecordKind kind = 0; kind < RECORD_KIND_COUNT; kind++) {
        const char *table = record_types[kind]->table;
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
    TRY(prepare(
        store,
        "INSERT INTO history SELECT NULL, version, time, ?, ?, description FROM edit_log WHERE version = ?",
        &store->append_history, err));
    TRY(prepare(store, "DELETE FROM history WHERE id <= ?", &store->trim_history, err));
    TRY(prepare(store, "REPLACE INTO log_position VALUES (0, ?, ?)", &store->put_position, err));
    return prepare(store, "UPDATE counters SET version = ?, next_id = ?", &store->put_counters, err);
}

/* Records of an older format go through `edit`, which then has their rows in the current one. */
static Status load_records(Store *store, RecordKind kind, unsigned format, Edit *edit, Error *err)
{
    sqlite3_stmt *query;
    TRY(prepare(store, str_format(edit->arena, "SELECT record FROM %s", record_types[kind]->table).data,
                &query, err));
    while (sqlite3_step(query) == SQLITE_ROW) {
        MapEntry *entry;
        TRY(record_decode(kind, column_blob(query, 0), format, &entry, err));
        if (format == CATALOG_FORMAT)
            state_put(&edit->state, kind, entry);
        else if (format == CATALOG_FORMAT_1 && kind == RECORD_TABLE)
            edit_put_format_1_table(edit, column_blob(query, 0));
        else
            edit_put(edit, kind, entry->record);
        map_entry_release(entry);
    }
    return check(store, sqlite3_finalize(query), err);
}

/* In one transaction, so that a crash leaves the old format whole. */
static Status store_upgrade(Store *store, Edit *edit, Error *err)
{
    edit->state.counters.version++;
    edit_describe(edit, "upgrade the catalog to format %d", CATALOG_FORMAT);
    TRY(store_write(store, edit, clock_wall(), err));
    TRY(execute(store, str_format(edit->arena, "PRAGMA user_version = %d", CATALOG_FORMAT).data, err));
    return store_commit(store, edit->state.counters, err);
}

static Status load(Store *store, const char *path, Edit *edit, Error *err)
{
    TRY(check(store, sqlite3_open_v2(path, &store->db, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, NULL),
              err));
    uint64_t format, counters[3];
    TRY(query_numbers(store, "PRAGMA user_version", &format, 1, err));
    if (format > CATALOG_FORMAT)
        return fail(err, ERR_CORRUPT, "the catalog has format %" PRIu64 ", and this build reads up to %d",
                    format, CATALOG_FORMAT);
    TRY(execute(store, "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL", err));
    TRY(create_tables(store, format == 0, edit->arena, err));
    TRY(prepare_statements(store, edit->arena, err));
    TRY(query_numbers(store, "SELECT cluster_id, version, next_id FROM counters", counters, 3, err));
    edit->state.counters = (Counters){counters[0], counters[1], counters[2]};
    for (RecordKind kind = 0; kind < RECORD_KIND_COUNT; kind++)
        if (!record_types[kind]->on_disk_only)
            TRY(load_records(store, kind, (unsigned)format, edit, err));
    return format == 0 || format == CATALOG_FORMAT ? OK : store_upgrade(store, edit, err);
}

const char *store_path(const char *directory, Arena *arena)
{
    return str_format(arena, "%s/catalog.db", directory).data;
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
    Edit edit = {.store = store, .arena = &scratch};
    Status status = load(store, path, &edit, err);
    *state = state_copy(&edit.state);
    edit_free(&edit);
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

Status store_open_reader(const char *path, Store **out, Error *err)
{
    Store *reader = heap_new(sizeof *reader);
    if (check(reader, sqlite3_open_v2(path, &reader->db, SQLITE_OPEN_READONLY, NULL), err) != OK) {
        store_close(reader);
        return err->status;
    }
    sqlite3_busy_timeout(reader->db, READER_PATIENCE_MILLIS);
    *out = reader;
    return OK;
}

Status store_read_history(Store *reader, Arena *arena, History *out, Error *err)
{
    sqlite3_stmt *query;
    TRY(prepare(reader, "SELECT version, time, user, host, description FROM history ORDER BY id", &query,
                err));
    while (sqlite3_step(query) == SQLITE_ROW) {
        HistoryEntry entry = {
            .version = (uint64_t)sqlite3_column_int64(query, 0),
            .time = sqlite3_column_int64(query, 1),
            .author = {str_copy(arena, column_blob(query, 2)), str_copy(arena, column_blob(query, 3))},
            .description = str_copy(arena, column_blob(query, 4))};
        LIST_PUSH(arena, out, entry);
    }
    return check(reader, sqlite3_finalize(query), err);
}

Status store_copy(Store *reader, const char *empty_file, Error *err)
{
    sqlite3_stmt *vacuum;
    TRY(prepare(reader, "VACUUM INTO ?", &vacuum, err));
    sqlite3_bind_text(vacuum, 1, empty_file, -1, SQLITE_STATIC);
    return run(reader, vacuum, err);
}

Status store_read(Store *store, RecordKind kind, Str key, Arena *arena, Str *record, Error *err)
{
    sqlite3_stmt *read = store->rows[kind].read;
    TRY(bind_blob(store, read, 1, key, err));
    *record = sqlite3_step(read) == SQLITE_ROW ? str_copy(arena, column_blob(read, 0)) : (Str){0};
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

static Status write_history(Store *store, const Edit *edit, Error *err)
{
    TRY(bind_blob(store, store->append_history, 1, edit->author->user, err));
    TRY(bind_blob(store, store->append_history, 2, edit->author->host, err));
    sqlite3_bind_int64(store->append_history, 3, (int64_t)edit->state.counters.version);
    TRY(run(store, store->append_history, err));
    sqlite3_bind_int64(store->trim_history, 1, sqlite3_last_insert_rowid(store->db) - HISTORY_ENTRIES_KEPT);
    return run(store, store->trim_history, err);
}

Status store_write(Store *store, const Edit *edit, int64_t time, Error *err)
{
    if (!store->writing)
        TRY(execute(store, "BEGIN IMMEDIATE", err));
    store->writing = true;
    TRY(require_transaction(store, err));
    FOR_EACH (row, edit->rows)
        TRY(write_row(store, row, err));
    sqlite3_bind_int64(store->append_log, 1, (int64_t)edit->state.counters.version);
    sqlite3_bind_int64(store->append_log, 2, time);
    sqlite3_bind_text(store->append_log, 3, edit->description.data, (int)edit->description.length,
                      SQLITE_STATIC);
    TRY(run(store, store->append_log, err));
    return edit->author ? write_history(store, edit, err) : OK;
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

Status store_read_position(Store *store, LogPosition *out, Error *err)
{
    uint64_t numbers[3];
    TRY(query_numbers(store, "SELECT version, stamp, volume FROM counters LEFT JOIN log_position", numbers, 3,
                      err));
    *out = (LogPosition){numbers[0], numbers[1], numbers[2]};
    return OK;
}

Status store_write_position(Store *store, LogPosition position, Error *err)
{
    TRY(require_transaction(store, err));
    sqlite3_bind_int64(store->put_position, 1, (int64_t)position.stamp);
    sqlite3_bind_int64(store->put_position, 2, (int64_t)position.volume);
    return run(store, store->put_position, err);
}

Status store_set_cluster_id(Store *store, uint64_t cluster_id, Error *err)
{
    char sql[64];
    snprintf(sql, sizeof sql, "UPDATE counters SET cluster_id = %" PRIu64, cluster_id);
    return execute(store, sql, err);
}

Status store_sync_on_demand(Store *store, Error *err)
{
    return execute(store, "PRAGMA synchronous = NORMAL", err);
}

/* What has left the write-ahead log was synced by its checkpoint. */
Status store_sync(Store *store, Error *err)
{
    sqlite3_file *log = NULL;
    TRY(check(store, sqlite3_file_control(store->db, "main", SQLITE_FCNTL_JOURNAL_POINTER, &log), err));
    store->busy_since = clock_monotonic();
    int code = log->pMethods->xSync(log, SQLITE_SYNC_NORMAL);
    store->busy_since = 0;
    return code == SQLITE_OK ? OK : fail(err, ERR_IO, "cannot sync the catalog: %s", sqlite3_errstr(code));
}

int64_t store_stalled_micros(const Store *store)
{
    int64_t since = store->busy_since;
    return since ? clock_monotonic() - since : 0;
}

Status store_overwrite(Store *store, Store *source, Error *err)
{
    sqlite3_backup *backup = sqlite3_backup_init(store->db, "main", source->db, "main");
    if (!backup)
        return check(store, SQLITE_ERROR, err);
    int code = sqlite3_backup_step(backup, -1);
    sqlite3_backup_finish(backup);
    return code == SQLITE_DONE ? OK
                               : fail(err, ERR_IO, "cannot replace the catalog: %s", sqlite3_errstr(code));
}
