#include "proto/vault/xml.h"
#include <expat.h>

typedef struct {
    XML_Parser parser;
    Arena *arena;
    Buffer text;
    XmlElements elements;
} Reader;

static void on_start(void *context, const char *name, const char **attributes)
{
    (void)name, (void)attributes;
    ((Reader *)context)->text.length = 0;
}

static void on_text(void *context, const char *text, int length)
{
    buffer_append(&((Reader *)context)->text, text, (size_t)length);
}

static void on_end(void *context, const char *name)
{
    Reader *reader = context;
    Arena *arena = reader->arena;
    LIST_PUSH(arena, &reader->elements,
              (XmlElement){str_copy(arena, str_of(name)), str_copy(arena, buffer_str(&reader->text))});
    reader->text.length = 0;
}

/* Without a document type there are no entities, so a document cannot grow as it is read. */
static void refuse_doctype(void *context, const char *name, const char *system, const char *public,
                           int subset)
{
    (void)name, (void)system, (void)public, (void)subset;
    XML_StopParser(((Reader *)context)->parser, XML_FALSE);
}

XmlElements xml_read(Str document, Arena *arena)
{
    document = str_trim(document); /* S3 sends spaces while it completes an upload */
    Reader reader = {.parser = document.length > 0 ? XML_ParserCreate(NULL) : NULL, .arena = arena};
    if (!reader.parser)
        return (XmlElements){0};
    XML_SetUserData(reader.parser, &reader);
    XML_SetElementHandler(reader.parser, on_start, on_end);
    XML_SetCharacterDataHandler(reader.parser, on_text);
    XML_SetStartDoctypeDeclHandler(reader.parser, refuse_doctype);
    bool well_formed = XML_Parse(reader.parser, document.data, (int)document.length, true) == XML_STATUS_OK;
    XML_ParserFree(reader.parser);
    buffer_free(&reader.text);
    return well_formed ? reader.elements : (XmlElements){0};
}

bool xml_root_is(XmlElements elements, const char *name)
{
    return elements.count > 0 && str_is(elements.items[elements.count - 1].name, name);
}

Str xml_text(XmlElements elements, const char *name)
{
    FOR_EACH (element, elements)
        if (str_is(element->name, name))
            return element->text;
    return (Str){0};
}

void xml_append_escaped(Buffer *document, Str text)
{
    for (const char *at = text.data; at < text.data + text.length; at++)
        if (*at == '&' || *at == '<' || *at == '>')
            buffer_printf(document, "&#%d;", *at);
        else
            buffer_append_byte(document, (uint8_t)*at);
}
