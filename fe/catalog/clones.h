/* fe/catalog/clones.h: a second table made of the same files. Within a change, as in edit.h. */
#pragma once
#include "fe/catalog/edit.h"

/* The source is shared, since only in a vault are files counted, and the name is free. It takes time in
 * proportion to the table's files, and copies none. */
MUST_USE Status edit_clone_table(Edit *edit, const CatalogTable *source, const Database *database, Str name,
                                 Error *err);
