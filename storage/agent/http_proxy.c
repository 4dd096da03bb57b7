#include "storage/agent/http_proxy.h"
#include "proto/http/forwarder.h"
#include "storage/agent/uplink/uplink.h"

/* It lives in its exchange's arena. */
typedef struct {
    Forwarder forwarder;
    TextInput *text; /* once the body is diverted */
    size_t room;     /* in it */
} Proxy;

static void on_closed(Forwarder *forwarder)
{
    Node *node = forwarder->exchange->owner;
    id_map_remove(&node->proxies, forwarder->exchange->proxy);
}

void http_proxy_open(HttpExchange *exchange)
{
    Node *node = exchange->owner;
    Channel *channel = uplink_channel(node->uplink);
    if (!channel) {
        http_answer_unavailable(exchange, "This backend is not connected to a frontend");
        return;
    }
    Proxy *proxy = arena_new(&exchange->arena, Proxy);
    proxy->forwarder =
        (Forwarder){.loop = node->loop,
                    .exchange = exchange,
                    .breakage = "This backend lost the frontend, and cannot tell whether the load was "
                                "committed; send it again with the same label",
                    .closed = on_closed};
    exchange->proxy = ++node->last_proxy;
    id_map_put(&node->proxies, exchange->proxy, proxy);
    forwarder_start(&proxy->forwarder, channel);
}

static size_t push_text(Forwarder *forwarder, Str text)
{
    Proxy *proxy = CONTAINER_OF(forwarder, Proxy, forwarder);
    Str part = str_slice(text, 0, MIN(text.length, proxy->room));
    proxy->room -= part.length;
    if (part.length > 0 && text_input_push(proxy->text, part, &forwarder->trouble) != OK)
        forwarder_drop_body(forwarder);
    return part.length;
}

static void end_text(Forwarder *forwarder)
{
    text_input_end(CONTAINER_OF(forwarder, Proxy, forwarder)->text);
}

void http_proxy_divert(Node *node, uint64_t number, TextInput *text)
{
    static const BodySink READER = {push_text, end_text};
    Proxy *proxy = id_map_get(&node->proxies, number);
    if (!proxy || proxy->forwarder.trouble.status != OK)
        return;
    if (!text) {
        forwarder_drop_body(&proxy->forwarder);
        return;
    }
    proxy->forwarder.sink = &READER;
    proxy->text = text;
    proxy->room = TEXT_INPUT_WINDOW;
    forwarder_proceed(&proxy->forwarder);
}

void http_proxy_grant(Node *node, uint64_t number, size_t bytes)
{
    Proxy *proxy = id_map_get(&node->proxies, number);
    if (!proxy)
        return;
    proxy->room += bytes;
    forwarder_proceed(&proxy->forwarder);
}
