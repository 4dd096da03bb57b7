/* proto/vault/xml.h: S3's answers, which are shallow, as a flat list of elements. Any thread. */
#pragma once
#include "sql/base/buffer.h"
#include "sql/base/list.h"

typedef struct {
    Str name, text; /* the text is what follows its last child, if it has any */
} XmlElement;

/* In the order in which they end, so children come before their parent. */
typedef LIST(XmlElement) XmlElements;

/* Empty unless the document is well formed. */
XmlElements xml_read(Str document, Arena *arena);

bool xml_root_is(XmlElements elements, const char *name);
Str xml_text(XmlElements elements, const char *name); /* of the first with that name; or empty */

void xml_append_escaped(Buffer *document, Str text);
