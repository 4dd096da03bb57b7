/* fe/catalog/clones.h: a second table made of the same files. Within a change, as in edit.h. */
#pragma once
#include "fe/catalog/edit.h"

/* Makes it, on the same backends and with the same statistics, but with no files yet. The name is free. */
MUST_USE Status edit_add_clone(Edit *edit, const CatalogTable *source, const Database *database, Str name,
                               const CatalogTable **out, Error *err);

/* The source is shared, since only in a vault are files counted. It takes time in proportion to the table's
 * files, and copies none. */
void edit_share_files(Edit *edit, const CatalogTable *source, const CatalogTable *clone);
