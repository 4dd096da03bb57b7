/* A ring with one writer and one reader at a time. The lock covers only the positions, so the event
 * loop never waits for a copy. Its pages are acquired as they are first needed, so a small file takes one. */
#include "storage/load/text/input.h"
#include <pthread.h>
#include <stdlib.h>

#define PAGE_BYTES (256 * KIB)
#define REPORT_BYTES (TEXT_INPUT_WINDOW / 4) /* each report wakes every thread on the way to the client */
enum { PAGES = TEXT_INPUT_WINDOW / PAGE_BYTES };

struct TextInput {
    Budget *budget;
    void (*consumed)(void *context, size_t bytes);
    void *context;
    Bytes pages[PAGES];
    TextCounts counts;
    Rejections rejections;
    Buffer report;
    uint64_t reported; /* as consumed */

    pthread_mutex_t lock;
    uint64_t pushed, taken;
    bool ended;
    Execution *execution;
    size_t awaited; /* how many bytes the reader is blocked for, or 0 */
};

TextInput *text_input_new(Budget *budget, void (*consumed)(void *context, size_t bytes), void *context)
{
    TextInput *input = heap_new(sizeof *input);
    input->budget = budget;
    input->consumed = consumed;
    input->context = context;
    rejections_init(&input->rejections);
    pthread_mutex_init(&input->lock, NULL);
    return input;
}

void text_input_free(TextInput *input)
{
    if (!input)
        return;
    for (size_t i = 0; i < PAGES; i++)
        memory_release(input->budget, &input->pages[i]);
    rejections_free(&input->rejections);
    buffer_free(&input->report);
    pthread_mutex_destroy(&input->lock);
    free(input);
}

void text_input_attach(TextInput *input, Execution *execution)
{
    pthread_mutex_lock(&input->lock);
    input->execution = execution;
    pthread_mutex_unlock(&input->lock);
}

static void publish(TextInput *input, size_t bytes, bool ended)
{
    pthread_mutex_lock(&input->lock);
    input->pushed += bytes;
    input->ended |= ended;
    if (input->awaited > 0 && input->execution && (ended || input->pushed - input->taken >= input->awaited)) {
        input->awaited = 0;
        execution_wake(input->execution);
    }
    pthread_mutex_unlock(&input->lock);
}

static Bytes *page_at(TextInput *input, uint64_t offset)
{
    return &input->pages[offset / PAGE_BYTES % PAGES];
}

/* The ring from this offset of the file on: `most` bytes, or the rest of the page. */
static Bytes ring_at(TextInput *input, uint64_t offset, size_t most)
{
    size_t at = offset % PAGE_BYTES;
    return (Bytes){(char *)page_at(input, offset)->data + at, MIN(most, PAGE_BYTES - at)};
}

Status text_input_push(TextInput *input, Str bytes, Error *err)
{
    if (bytes.length == 0)
        return OK;
    pthread_mutex_lock(&input->lock);
    size_t room = input->ended ? 0 : TEXT_INPUT_WINDOW - (input->pushed - input->taken);
    pthread_mutex_unlock(&input->lock);
    if (bytes.length > room)
        return fail(err, ERR_PROTOCOL, "more of a load's file was sent than had been asked for");

    for (size_t done = 0; done < bytes.length;) {
        Bytes *page = page_at(input, input->pushed + done);
        if (!page->data)
            TRY(memory_acquire(input->budget, PAGE_BYTES, page, err));
        Bytes part = ring_at(input, input->pushed + done, bytes.length - done);
        memcpy(part.data, bytes.data + done, part.size);
        done += part.size;
    }
    publish(input, bytes.length, false);
    return OK;
}

void text_input_end(TextInput *input)
{
    publish(input, 0, true);
}

size_t text_input_take(TextInput *input, Bytes into, bool *ended)
{
    pthread_mutex_lock(&input->lock);
    size_t available = input->pushed - input->taken, size = MIN(available, into.size);
    *ended = input->ended && size == available;
    if (size < into.size && !input->ended) {
        input->awaited = into.size;
        size = 0;
    }
    pthread_mutex_unlock(&input->lock);
    if (size == 0)
        return 0;

    for (size_t done = 0; done < size;) {
        Bytes part = ring_at(input, input->taken + done, size - done);
        memcpy((char *)into.data + done, part.data, part.size);
        done += part.size;
    }
    pthread_mutex_lock(&input->lock);
    input->taken += size;
    pthread_mutex_unlock(&input->lock);
    if (input->taken - input->reported >= REPORT_BYTES) {
        input->consumed(input->context, input->taken - input->reported);
        input->reported = input->taken;
    }
    return size;
}

TextCounts *text_input_tally(TextInput *input)
{
    return &input->counts;
}

Rejections *text_input_rejections(TextInput *input)
{
    return &input->rejections;
}

TextCounts text_input_counts(TextInput *input)
{
    TextCounts counts = input->counts;
    counts.bytes = input->taken;
    if (input->report.length == 0)
        rejections_print(&input->rejections, &input->report);
    counts.report = buffer_str(&input->report);
    return counts;
}
