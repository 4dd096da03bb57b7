#include "sql/kernels/mask_bits.h"

_Alignas(CACHE_LINE) uint16_t set_bit_positions[256][8];
_Alignas(CACHE_LINE) uint8_t set_bit_shuffles[256][8];

__attribute__((constructor)) static void fill_tables(void)
{
    for (unsigned bits = 0; bits < 256; bits++) {
        for (unsigned left = bits, rank = 0; left; left &= left - 1, rank++) {
            set_bit_positions[bits][rank] = (uint16_t)__builtin_ctz(left);
            set_bit_shuffles[bits][rank] = (uint8_t)__builtin_ctz(left);
        }
    }
}
