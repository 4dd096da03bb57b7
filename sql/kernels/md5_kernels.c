/* Each lane of a vector works through one text, a block at a time, and then takes the next that waits. */
#include "sql/kernels/md5_kernels.h"
#include "sql/base/interrupt.h"

enum { LANES = 16, BLOCK = 64, BLOCK_WORDS = BLOCK / 4, STATE_WORDS = 4, STEPS = 64 };

typedef uint32_t Words __attribute__((vector_size(4 * LANES)));

typedef struct {
    Md5 *out; /* absent if the lane is idle */
    Str text;
    size_t done; /* of the text and its padding */
} Job;

static const uint32_t first_state[STATE_WORDS] = {0x67452301, 0xEFCDAB89, 0x98BADCFE, 0x10325476};
static const uint32_t sines[STEPS] = {
    0xD76AA478, 0xE8C7B756, 0x242070DB, 0xC1BDCEEE, 0xF57C0FAF, 0x4787C62A, 0xA8304613, 0xFD469501,
    0x698098D8, 0x8B44F7AF, 0xFFFF5BB1, 0x895CD7BE, 0x6B901122, 0xFD987193, 0xA679438E, 0x49B40821,
    0xF61E2562, 0xC040B340, 0x265E5A51, 0xE9B6C7AA, 0xD62F105D, 0x02441453, 0xD8A1E681, 0xE7D3FBC8,
    0x21E1CDE6, 0xC33707D6, 0xF4D50D87, 0x455A14ED, 0xA9E3E905, 0xFCEFA3F8, 0x676F02D9, 0x8D2A4C8A,
    0xFFFA3942, 0x8771F681, 0x6D9D6122, 0xFDE5380C, 0xA4BEEA44, 0x4BDECFA9, 0xF6BB4B60, 0xBEBFBC70,
    0x289B7EC6, 0xEAA127FA, 0xD4EF3085, 0x04881D05, 0xD9D4D039, 0xE6DB99E5, 0x1FA27CF8, 0xC4AC5665,
    0xF4292244, 0x432AFF97, 0xAB9423A7, 0xFC93A039, 0x655B59C3, 0x8F0CCC92, 0xFFEFF47D, 0x85845DD1,
    0x6FA87E4F, 0xFE2CE6E0, 0xA3014314, 0x4E0811A1, 0xF7537E82, 0xBD3AF235, 0x2AD7D2BB, 0xEB86D391};

static void compress(Words state[static STATE_WORDS], const Words block[static BLOCK_WORDS])
{
    static const uint8_t rotations[4][4] = {
        {7, 12, 17, 22}, {5, 9, 14, 20}, {4, 11, 16, 23}, {6, 10, 15, 21}};
    static const uint8_t firsts[4] = {0, 1, 5, 0}, strides[4] = {1, 5, 3, 7};
    Words a = state[0], b = state[1], c = state[2], d = state[3];
#pragma GCC unroll 64
    for (size_t step = 0; step < STEPS; step++) {
        size_t round = step / BLOCK_WORDS;
        Words sum = a + sines[step] + block[(firsts[round] + strides[round] * step) % BLOCK_WORDS];
        sum += round == 0   ? d ^ (b & (c ^ d))
               : round == 1 ? c ^ (d & (b ^ c))
               : round == 2 ? b ^ c ^ d
                            : c ^ (b | ~d);
        unsigned bits = rotations[round][step % 4];
        a = d;
        d = c;
        c = b;
        b += sum << bits | sum >> (32 - bits);
    }
    state[0] += a;
    state[1] += b;
    state[2] += c;
    state[3] += d;
}

/* A text is followed by a set bit, zeros, and its length in bits at the end of a block. */
static bool is_finished(const Job *job)
{
    return job->done > job->text.length + sizeof(uint64_t);
}

static void take_block(Job *job, char block[static BLOCK])
{
    size_t from = job->done, length = job->text.length;
    job->done += BLOCK;
    if (job->done <= length) {
        memcpy(block, job->text.data + from, BLOCK);
        return;
    }
    memset(block, 0, BLOCK);
    if (from <= length)
        *(uint8_t *)mempcpy(block, job->text.data + from, length - from) = 0x80;
    if (is_finished(job))
        memcpy(block + BLOCK - sizeof(uint64_t), &(uint64_t){8 * length}, sizeof(uint64_t));
}

static void digest(const Text *texts, Md5 *restrict out, size_t n)
{
    Job jobs[LANES] = {0};
    Words state[STATE_WORDS] = {0}, words[BLOCK_WORDS];
    uint32_t blocks[LANES][BLOCK_WORDS] = {0};
    for (size_t started = 0, finished = 0; finished < n && !is_interrupted();) {
        for (size_t lane = 0; lane < LANES; lane++) {
            if (!jobs[lane].out && started < n) {
                jobs[lane] = (Job){.out = &out[started], .text = text_str(&texts[started])};
                started++;
                for (size_t i = 0; i < STATE_WORDS; i++)
                    state[i][lane] = first_state[i];
            }
            if (jobs[lane].out)
                take_block(&jobs[lane], (char *)blocks[lane]);
        }
        for (size_t lane = 0; lane < LANES; lane++)
            for (size_t i = 0; i < BLOCK_WORDS; i++)
                words[i][lane] = blocks[lane][i];
        compress(state, words);
        for (size_t lane = 0; lane < LANES; lane++)
            if (jobs[lane].out && is_finished(&jobs[lane])) {
                memcpy(jobs[lane].out,
                       (uint32_t[]){state[0][lane], state[1][lane], state[2][lane], state[3][lane]},
                       sizeof(Md5));
                jobs[lane].out = NULL;
                finished++;
            }
    }
}

const Md5Kernels KERNELS_NAME(md5_kernels) = {.digest = digest};
