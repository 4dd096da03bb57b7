#include "fe/catalog/records.h"
#include "sql/types/convert.h"

const Property *properties_find(Properties properties, const char *key)
{
    FOR_EACH (property, properties)
        if (str_is(property->key, key))
            return property;
    return NULL;
}

const Replica *tablet_replica(const Tablet *tablet, uint64_t backend)
{
    FOR_EACH (replica, tablet->replicas)
        if (replica->backend == backend)
            return replica;
    return NULL;
}

Tablet partition_totals(const Partition *partition)
{
    Tablet totals = {0};
    FOR_EACH (tablet, partition->tablets) {
        totals.rows += tablet->rows;
        totals.bytes += tablet->bytes;
        totals.file_count += tablet->file_count;
    }
    return totals;
}

uint64_t table_cache_ttl(const CatalogTable *table)
{
    const Property *property = properties_find(table->properties, CACHE_TTL_PROPERTY);
    Value seconds;
    bool given = property && value_parse(type_of(TYPE_INT), property->value, &seconds) == CONVERTED;
    return given && seconds.integer > 0 ? (uint64_t)seconds.integer : 0;
}

void view_follow_database(View *view, Str from, Str to)
{
    if (str_equal(view->database, from))
        view->database = to;
}
