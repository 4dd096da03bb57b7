#include "storage/command.h"
#include "proto/net/tls.h"
#include "storage/agent/agent.h"

typedef struct {
    AgentOptions agent;
    const char *token_file;
} Settings;

#define FIELD(name) offsetof(Settings, name)

static const Option OPTIONS[] = {
    {"dir", OPTION_TEXT, FIELD(agent.directory), NULL, "where it keeps its data", true},
    {"fe", OPTION_TEXT, FIELD(agent.frontends), NULL, "each frontend, as HOST:RPC_PORT, with commas", true},
    {"token-file", OPTION_TEXT, FIELD(token_file), NULL, "a copy of the frontend's cluster.token", true},
    {"host", OPTION_TEXT, FIELD(agent.host), "127.0.0.1", "the address that it listens on and is known by",
     false},
    {"port", OPTION_PORT, FIELD(agent.port), "9050", "for other backends", false},
    {"http-port", OPTION_PORT, FIELD(agent.http_port), "8040", "for Stream Load and health checks", false},
    {"tls-cert", OPTION_TEXT, FIELD(agent.tls_cert), NULL,
     "a PEM chain for that port, in place of the self-signed one", false},
    {"tls-key", OPTION_TEXT, FIELD(agent.tls_key), NULL, "the key of --tls-cert", false},
    {"tag", OPTION_TEXT, FIELD(agent.tag), NULL, "its resource group, when it first registers", false},
    {"threads", OPTION_COUNT, FIELD(agent.threads), NULL, "query workers; one for each core if not given",
     false},
    {"memory-limit", OPTION_SIZE, FIELD(agent.memory_limit), NULL,
     "such as 4G; most of the machine's if not given", false},
    {"cache-dir", OPTION_TEXT, FIELD(agent.cache_directory), NULL,
     "for its cache of shared tables; DIR/cache if not given", false},
    {"cache-size", OPTION_SIZE, FIELD(agent.cache_size), NULL,
     "of that cache; half of the free disk if not given", false},
    {"cache-idle-seconds", OPTION_COUNT, FIELD(agent.cache_idle_seconds), NULL,
     "what is unused for this long leaves that cache", false},
    {0},
};

static Status run(void *untyped, Error *err)
{
    Settings *settings = untyped;
    Arena arena = {0};
    Status status = tls_read_token(settings->token_file, &arena, &settings->agent.token, err);
    if (status == OK)
        status = agent_run(&settings->agent, err);
    arena_free(&arena);
    return status;
}

const Command backend_command = {"be", "a backend, which stores data and runs queries", OPTIONS,
                                 sizeof(Settings), run};
