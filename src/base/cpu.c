#include "base/cpu.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

static pthread_once_t detected = PTHREAD_ONCE_INIT;
static bool has_avx2;

static void detect(void) {
    const char *choice = getenv("LOCHAN_SIMD");
    if (choice && strcmp(choice, "off") == 0) return;
#ifdef CPU_X86
    has_avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2");
#endif
}

bool cpu_has_avx2(void) {
    pthread_once(&detected, detect);
    return has_avx2;
}
