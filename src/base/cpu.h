/* Which vector instructions may be used. LOCHAN_SIMD=off in the environment allows none. */
#ifndef LOCHAN_BASE_CPU_H
#define LOCHAN_BASE_CPU_H

#include <stdbool.h>

#if defined(__x86_64__)
#define CPU_X86 1
/* Marks a function that may run only if cpu_has_avx2(). */
#define TARGET_AVX2 __attribute__((target("avx2,bmi,bmi2")))
#endif

bool cpu_has_avx2(void);

#endif
