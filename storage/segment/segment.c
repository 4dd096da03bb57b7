#include "sql/base/file.h"
#include "storage/segment/column.h"
#include "storage/segment/dictionary_cache.h"
#include "storage/segment/mapping.h"
#include "storage/segment/soundness.h"
#include "storage/segment/sparse.h"
#include <fcntl.h>
#include <stdlib.h>

struct Segment {
    atomic_size_t references;
    char *path;
    const char *map;
    size_t size;
    uint64_t skipped; /* the bytes of a sparse one that come before `map` */
    void *supplier;
    Mapping mapping;
    Bytes copy; /* takes the place of a mapping */
    Budget *budget;
    uint32_t rows, column_count;
    SegmentColumn *columns;
    uint32_t *fields; /* theirs, side by side: a search of their headers would miss the cache at every step */
    ChunkHeaders chunks;
    ChunkState *states;
    Segment *whole, *deletions; /* if set, all of the above is borrowed from `whole` */
};

static Status corrupt(const Segment *segment, const char *fault, Error *err)
{
    return fail(err, ERR_CORRUPT, "segment %s is corrupt: %s", segment->path, fault);
}

static Status check_size(const Segment *segment, size_t size, Error *err)
{
    return size % STRIPE_BYTES == sizeof(Trailer) ? OK : corrupt(segment, "it is cut short", err);
}

static Status make_room(Segment *segment, size_t size, Budget *budget, Error *err)
{
    TRY(check_size(segment, size, err));
    TRY(memory_acquire(budget, size, &segment->copy, err));
    segment->budget = budget;
    segment->map = segment->copy.data;
    segment->size = size;
    return OK;
}

static Status copy_contents(Segment *segment, Str contents, Budget *budget, Error *err)
{
    TRY(make_room(segment, contents.length, budget, err));
    memcpy(segment->copy.data, contents.data, contents.length);
    return OK;
}

static Status read_file(Segment *segment, size_t size, Budget *budget, Error *err)
{
    TRY(make_room(segment, size, budget, err));
    int fd = open(segment->path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return fail_errno(err, "cannot open %s", segment->path);
    Status status = file_read_at(fd, 0, (Bytes){segment->copy.data, size}, segment->path, err);
    close(fd);
    return status;
}

static Status map_file(Segment *segment, Error *err)
{
    TRY(mapping_open(&segment->mapping, segment->path, err));
    segment->map = segment->mapping.data;
    segment->size = segment->mapping.size;
    return check_size(segment, segment->size, err);
}

static Status verify_footer(const Segment *segment, const Trailer *trailer, Error *err)
{
    if (!mapping_is_readable(trailer, sizeof *trailer) || trailer->magic != SEGMENT_MAGIC)
        return corrupt(segment, "it is cut short, or is not a segment", err);
    if (trailer->version != SEGMENT_VERSION)
        return fail(err, ERR_CORRUPT,
                    "segment %s has format version %" PRIu32 "; this build reads version %d", segment->path,
                    trailer->version, SEGMENT_VERSION);
    size_t headers = footer_bytes(trailer) - sizeof *trailer;
    if (headers > segment->size - sizeof *trailer ||
        !mapping_has_checksum((const char *)trailer - headers, headers + offsetof(Trailer, checksum),
                              trailer->checksum))
        return corrupt(segment, "its footer has a bad checksum", err);
    return OK;
}

static Status read_footer(Segment *segment, Error *err)
{
    const Trailer *trailer = (const Trailer *)(segment->map + segment->size) - 1;
    TRY(verify_footer(segment, trailer, err));
    const ColumnHeader *columns = (const ColumnHeader *)trailer - trailer->column_count;
    const ChunkHeader *chunks = (const ChunkHeader *)columns - trailer->chunk_count;
    size_t data_size = segment->skipped + (size_t)((const char *)chunks - segment->map), first = 0;
    for (size_t i = 0; i < trailer->chunk_count; i++)
        if (chunks[i].offset % STRIPE_BYTES != 0 || chunks[i].offset > data_size || chunks[i].size == 0 ||
            chunks[i].size > data_size - chunks[i].offset)
            return corrupt(segment, "a chunk lies outside it", err);

    segment->rows = trailer->rows;
    segment->chunks = (ChunkHeaders){chunks, trailer->chunk_count};
    segment->states = heap_new(trailer->chunk_count * sizeof *segment->states);
    for (size_t i = 0; i < trailer->chunk_count && !segment->supplier; i++)
        segment_place_chunk(segment, i, segment->map + chunks[i].offset);
    segment->columns = heap_new(trailer->column_count * sizeof *segment->columns);
    segment->fields = heap_new(trailer->column_count * sizeof *segment->fields);
    for (uint32_t i = 0; i < trailer->column_count; i++) {
        size_t count = column_chunk_count(&columns[i], trailer->rows);
        if (count > trailer->chunk_count - first ||
            !column_is_sound(&columns[i], chunks + first, trailer->rows))
            return corrupt(segment, "a column's header is invalid", err);
        segment->fields[i] = columns[i].field;
        segment->columns[segment->column_count++] = (SegmentColumn){.segment = segment,
                                                                    .header = &columns[i],
                                                                    .chunks = chunks + first,
                                                                    .states = segment->states + first};
        first += count;
    }
    return OK;
}

static Segment *segment_new(const char *path)
{
    Segment *segment = heap_new(sizeof *segment);
    size_t path_size = strlen(path) + 1;
    segment->path = memcpy(heap_new(path_size), path, path_size);
    atomic_init(&segment->references, 1);
    return segment;
}

/* `status` is that of getting its bytes. */
static Status finish_opening(Segment *segment, Status status, Segment **out, Error *err)
{
    if (status == OK)
        status = read_footer(segment, err);
    if (status != OK) {
        segment_release(segment);
        return status;
    }
    *out = segment;
    return OK;
}

Status segment_open(const char *path, Segment **out, Error *err)
{
    Segment *segment = segment_new(path);
    return finish_opening(segment, map_file(segment, err), out, err);
}

Status segment_read(const char *path, size_t size, Budget *budget, Segment **out, Error *err)
{
    Segment *segment = segment_new(path);
    return finish_opening(segment, read_file(segment, size, budget, err), out, err);
}

Status segment_of_bytes(const char *name, Str contents, Budget *budget, Segment **out, Error *err)
{
    Segment *segment = segment_new(name);
    return finish_opening(segment, copy_contents(segment, contents, budget, err), out, err);
}

uint64_t footer_bytes_of(Str tail)
{
    Trailer trailer = {0};
    if (tail.length >= sizeof trailer)
        memcpy(&trailer, tail.data + tail.length - sizeof trailer, sizeof trailer);
    return trailer.magic == SEGMENT_MAGIC ? footer_bytes(&trailer) : 0;
}

Status segment_of_footer(const char *name, uint64_t size, Str tail, Budget *budget, void *supplier,
                         Segment **out, Error *err)
{
    Segment *segment = segment_new(name);
    Str footer = str_slice(tail, tail.length - MIN(footer_bytes_of(tail), tail.length), tail.length);
    segment->skipped = size - footer.length;
    segment->supplier = supplier;
    return finish_opening(segment, copy_contents(segment, footer, budget, err), out, err);
}

void *segment_supplier(const Segment *segment)
{
    return segment->supplier;
}

Str segment_footer(const Segment *segment)
{
    const char *start = (const char *)segment->chunks.items;
    return (Str){start, (size_t)(segment->map + segment->size - start)};
}

ChunkHeaders segment_chunks(const Segment *segment)
{
    return segment->chunks;
}

void segment_place_chunk(Segment *segment, size_t number, const char *data)
{
    atomic_store_explicit(&segment->states[number].data, data, memory_order_release);
}

Str segment_bytes(const Segment *segment)
{
    return (Str){segment->map, segment->size};
}

Segment *segment_retain(Segment *segment)
{
    atomic_fetch_add_explicit(&segment->references, 1, memory_order_relaxed);
    return segment;
}

Segment *segment_with_deletions(Segment *segment, Segment *deletions)
{
    Segment *view = heap_new(sizeof *view);
    *view = (Segment){.references = 1,
                      .path = segment->path,
                      .size = segment->size,
                      .supplier = segment->supplier,
                      .rows = segment->rows,
                      .column_count = segment->column_count,
                      .columns = segment->columns,
                      .fields = segment->fields,
                      .whole = segment_retain(segment),
                      .deletions = segment_retain(deletions)};
    return view;
}

Segment *segment_deletions(const Segment *segment)
{
    return segment->deletions;
}

static void close_file(Segment *segment)
{
    for (size_t i = 0; i < segment->column_count; i++)
        dictionary_forget(&segment->columns[i]);
    if (segment->copy.data)
        memory_release(segment->budget, &segment->copy);
    mapping_close(&segment->mapping);
    free(segment->columns);
    free(segment->fields);
    free(segment->states);
    free(segment->path);
}

void segment_release(Segment *segment)
{
    if (!segment || atomic_fetch_sub(&segment->references, 1) > 1)
        return;
    if (!segment->whole)
        close_file(segment);
    segment_release(segment->whole);
    segment_release(segment->deletions);
    free(segment);
}

uint64_t segment_rows(const Segment *segment)
{
    return segment->rows;
}

SegmentColumn *segment_column(Segment *segment, uint32_t field)
{
    for (size_t i = 0; i < segment->column_count; i++)
        if (segment->fields[i] == field)
            return &segment->columns[i];
    return NULL;
}

Status segment_find_column(Segment *segment, uint32_t field, Type type, SegmentColumn **out, Error *err)
{
    *out = segment_column(segment, field);
    return *out && (*out)->header->type == type.id
               ? OK
               : corrupt(segment, "it lacks one of its table's columns", err);
}

static BlockHeader blank_block(uint32_t rows, bool null)
{
    return (BlockHeader){.factor = 1, .rows = (uint16_t)rows, .null_count = null ? (uint16_t)rows : 0};
}

SegmentColumn *segment_blank_column(const Segment *segment, bool null, Arena *arena)
{
    uint32_t rows = segment->rows;
    ChunkHeader *chunks = arena_array(arena, ChunkHeader, groups_for(rows));
    for (uint32_t group = 0; group < groups_for(rows); group++) {
        chunks[group].rows = MIN(rows - group * GROUP_ROWS, GROUP_ROWS);
        chunks[group].null_count = null ? chunks[group].rows : 0;
    }
    ColumnHeader header = {.coding = CODING_INTEGER, .null_count = null ? rows : 0};
    BlockHeader blanks[] = {blank_block(BLOCK_ROWS, null), blank_block(rows % BLOCK_ROWS, null)};
    SegmentColumn *column = arena_new(arena, SegmentColumn);
    *column = (SegmentColumn){.segment = segment,
                              .header = arena_copy(arena, &header, sizeof header),
                              .chunks = chunks,
                              .blanks = arena_copy(arena, blanks, sizeof blanks)};
    return column;
}

static const char *chunk_data(const SegmentColumn *column, size_t index)
{
    return atomic_load_explicit(&column->states[index].data, memory_order_acquire);
}

/* `symbols` are the column's, or NULL if it has none or they are what this chunk holds. */
static bool chunk_is_sound(const SegmentColumn *column, size_t index, const SymbolTable *symbols)
{
    const ColumnHeader *header = column->header;
    const ChunkHeader *chunk = &column->chunks[index];
    const void *data = chunk_data(column, index);
    if (header->compressed && !symbols)
        return symbols_are_sound(data);
    if (header->coding == CODING_TEXT || index >= groups_for(column->segment->rows))
        return text_chunk_is_sound(chunk, data, symbols);
    return integer_chunk_is_sound(header, chunk, data);
}

static bool is_verified(const SegmentColumn *column, size_t index)
{
    return atomic_load_explicit(&column->states[index].verified, memory_order_relaxed);
}

/* Two threads may both verify a chunk; that is cheaper than making one wait. */
static Status verify_chunk(const SegmentColumn *column, size_t index, const SymbolTable *symbols, Error *err)
{
    const ChunkHeader *chunk = &column->chunks[index];
    bool intact = column->segment->supplier ||
                  mapping_has_checksum(chunk_data(column, index), chunk->size, chunk->checksum);
    if (!intact || !chunk_is_sound(column, index, symbols))
        return fail(err, ERR_CORRUPT, "segment %s is corrupt: %s at byte %" PRIu64, column->segment->path,
                    intact ? "a malformed chunk" : "bad checksum", chunk->offset);
    atomic_store_explicit(&column->states[index].verified, true, memory_order_relaxed);
    return OK;
}

Status column_block(const SegmentColumn *column, uint32_t block, const BlockHeader **out, Error *err)
{
    if (UNLIKELY(column->blanks)) {
        *out = &column->blanks[block == column->segment->rows / BLOCK_ROWS];
        return OK;
    }
    size_t index = block / GROUP_BLOCKS;
    if (UNLIKELY(!is_verified(column, index))) {
        const SymbolTable *symbols;
        TRY(column_symbols(column, &symbols, err));
        TRY(verify_chunk(column, index, symbols, err));
    }
    *out = (const BlockHeader *)chunk_data(column, index) + block % GROUP_BLOCKS;
    return OK;
}

Status column_entry_block(const SegmentColumn *column, uint32_t block, const BlockHeader **out, Error *err)
{
    return column_block(column, groups_for(column->segment->rows) * GROUP_BLOCKS + block, out, err);
}

Status column_symbols(const SegmentColumn *column, const SymbolTable **out, Error *err)
{
    *out = NULL;
    if (!column->header->compressed)
        return OK;
    size_t index = column_chunk_count(column->header, column->segment->rows) - 1;
    if (UNLIKELY(!is_verified(column, index)))
        TRY(verify_chunk(column, index, NULL, err));
    *out = (const SymbolTable *)chunk_data(column, index);
    return OK;
}
