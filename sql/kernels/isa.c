#include "sql/kernels/isa.h"
#include <stdlib.h>

Isa isa_active;

Isa isa_supported(void)
{
#ifdef __x86_64__
    __builtin_cpu_init();
    if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("bmi2") || !__builtin_cpu_supports("fma"))
        return ISA_BASE;
    /* Every processor with VBMI2 has the rest of what the avx512 build uses. */
    return __builtin_cpu_supports("avx512vbmi2") ? ISA_AVX512 : ISA_AVX2;
#else
    return ISA_BASE;
#endif
}

const char *isa_name(Isa isa)
{
    static const char *const names[] = {[ISA_BASE] = "base", [ISA_AVX2] = "avx2", [ISA_AVX512] = "avx512"};
    return names[isa];
}

__attribute__((constructor)) static void choose_isa(void)
{
    const char *wanted = getenv("BULKHEAD_ISA");
    isa_active = isa_supported();
    for (Isa isa = ISA_BASE; wanted && isa < isa_active; isa++)
        if (strcmp(wanted, isa_name(isa)) == 0)
            isa_active = isa;
}
