/* sql/kernels/isa.h: run-time choice between builds of the same loops.
 *
 * A file named *kernels.c is compiled once per instruction set. It keeps its functions static and
 * exports one table of them:
 *
 *     KERNELS_DECLARE(SumKernels, sum_kernels)                      in the header
 *     const SumKernels KERNELS_NAME(sum_kernels) = {.add = add};    in sum_kernels.c
 *     sum_kernels()->add(...)                                       in callers
 *
 * The avx512 build has VBMI and VBMI2 (test __AVX512VBMI2__); the avx2 build has BMI2. */
#pragma once
#include "sql/base/base.h"

typedef enum { ISA_BASE, ISA_AVX2, ISA_AVX512 } Isa;

/* The best set that the processor runs, unless BULKHEAD_ISA names a lower one (base, avx2). Set
 * before main starts; only tests change it. */
extern Isa isa_active;

Isa isa_supported(void);
const char *isa_name(Isa isa);

#ifndef ISA
#define ISA base
#endif
#define KERNELS_NAME(name) PASTE(name##_, ISA)

#ifdef __x86_64__
#define KERNELS_DECLARE(Table, name)                            \
    extern const Table name##_base, name##_avx2, name##_avx512; \
    static inline const Table *name(void)                       \
    {                                                           \
        return isa_active == ISA_AVX512 ? &name##_avx512        \
               : isa_active == ISA_AVX2 ? &name##_avx2          \
                                        : &name##_base;         \
    }
#else
#define KERNELS_DECLARE(Table, name)      \
    extern const Table name##_base;       \
    static inline const Table *name(void) \
    {                                     \
        return &name##_base;              \
    }
#endif
