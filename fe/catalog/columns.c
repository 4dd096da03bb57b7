#include "fe/catalog/columns.h"
#include "fe/catalog/state.h"
#include "fe/catalog/tables.h"
#include "sql/base/clock.h"

/* ---- Statistics ---- */

static bool has_had_field(const TableColumn *column, uint32_t field)
{
    FOR_EACH (former, column->history.formers)
        if (former->field == field)
            return true;
    return column->field == field;
}

const TableColumn *column_successor(const Table *now, const TableColumn *then)
{
    FOR_EACH (column, now->columns)
        if (has_had_field(column, then->field))
            return column;
    return NULL;
}

static ColumnSummary summary_now(const TableColumn *column, const Table *then, const ColumnSummary *summaries,
                                 Arena *arena)
{
    FOR_EACH (earlier, then->columns)
        if (has_had_field(column, earlier->field))
            return summary_widened(&summaries[table_position(then, earlier)], earlier->type, column->type);
    return summary_of_constant(column->type, column->history.fill, summaries[0].rows, arena);
}

/* Stores the sum of `stored`, which is encoded for today's columns or empty, and `added`. */
static Status put_sum(Edit *edit, Table *now, Str stored, const Table *then, const ColumnSummary *added,
                      Error *err)
{
    Buffer merged = {0};
    Codec reader = codec_reader(stored, edit->arena), writer = codec_writer(&merged);
    FOR_EACH (column, now->columns) {
        ColumnSummary summary = {0}, converted;
        const ColumnSummary *more = &converted;
        if (stored.length > 0)
            summary_codec(&reader, column->type, &summary);
        if (then->revision == now->revision)
            more = &added[table_position(now, column)];
        else
            converted = summary_now(column, then, added, edit->arena);
        summary_merge(&summary, more, column->type);
        summary_codec(&writer, column->type, &summary);
        column->statistics = summary_statistics(&summary, column->type, edit->arena);
        column->statistics.distinct = MIN(column->statistics.distinct, (double)now->rows);
    }
    edit_put(edit, RECORD_SUMMARIES, &(Summaries){now->id, buffer_str(&merged)});
    buffer_free(&merged);
    return codec_finish(&reader, "a table's statistics", err);
}

Status edit_add_summaries(Edit *edit, Table *now, const Table *then, const ColumnSummary *added, Error *err)
{
    Str stored;
    TRY(edit_read_summaries(edit, now->id, &stored, err));
    return put_sum(edit, now, stored, then, added, err);
}

Status edit_summaries(Edit *edit, const Table *table, const ColumnSummary **out, Error *err)
{
    Str stored;
    TRY(edit_read_summaries(edit, table->id, &stored, err));
    *out = NULL;
    if (stored.length == 0)
        return OK;
    ColumnSummary *summaries = arena_array(edit->arena, ColumnSummary, table->columns.count);
    Codec codec = codec_reader(stored, edit->arena);
    for (size_t i = 0; i < table->columns.count; i++)
        summary_codec(&codec, table->columns.items[i].type, &summaries[i]);
    *out = summaries;
    return codec_finish(&codec, "a table's statistics", err);
}

/* ---- Keys ---- */

bool keys_are_unchanged(const Table *then, const Table *now)
{
    if (then->revision == now->revision || !table_is_unique(now))
        return true;
    const TableColumn *before = table_sequence_column(then), *after = table_sequence_column(now);
    bool same =
        then->key_count == now->key_count && (before ? before->field : 0) == (after ? after->field : 0);
    for (uint32_t i = 0; same && i < now->key_count; i++)
        same = then->columns.items[i].field == now->columns.items[i].field;
    return same;
}

void edit_loosen_key_ranges(Edit *edit, uint64_t partition)
{
    FOR_EACH (tablet, snapshot_partition(&edit->state, partition)->tablets) {
        DataFiles files = snapshot_files(&edit->state, tablet, edit->arena);
        FOR_EACH (file, files) {
            DataFile loose = **file;
            loose.keys = key_range_all();
            if (!loose.deletes_from)
                edit_put(edit, RECORD_FILE, &loose);
        }
    }
}

Status edit_alter_columns(Edit *edit, const CatalogTable *old, CatalogTable table, Error *err)
{
    const ColumnSummary *summaries;
    TRY(edit_summaries(edit, &old->schema, &summaries, err));
    table.schema.revision++;
    table.alteration = edit_new_ids(edit, 1);
    table.altered = clock_wall();
    edit_forget_statistics(edit, &table.schema);
    if (summaries)
        TRY(put_sum(edit, &table.schema, (Str){0}, &old->schema, summaries, err));
    if (!keys_are_unchanged(&old->schema, &table.schema))
        FOR_EACH (partition, old->schema.partitioning->partitions)
            edit_loosen_key_ranges(edit, partition->id);
    edit_redefine_table(edit, old, table);
    return OK;
}
