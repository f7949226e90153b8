/* Small things that every part of the library uses, in C and under nvcc alike. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "orthon.h"

#ifdef __cplusplus
#define BEGIN_C extern "C" {
#define END_C }
#else
#define BEGIN_C
#define END_C
#endif

#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define DIVIDE_UP(a, b) (((a) + (b) - 1) / (b))
#define ROUND_UP(a, b) (DIVIDE_UP(a, b) * (b))
// NOLINTNEXTLINE(bugprone-sizeof-expression): the elements may be pointers
#define COUNT(array) ((int)(sizeof(array) / sizeof *(array)))

#define JOIN_EXPANDED(a, b) a##_##b
#define JOIN(a, b) JOIN_EXPANDED(a, b)

/* The four builds of a name that is compiled once per type, in the order of ORTHON_FLOAT32, ... */
#define EACH_TYPE(name) name##_f32, name##_f64, name##_c64, name##_c128
enum { TYPE_COUNT = 4 };

/* Passes a failure on to the caller. */
#define TRY(call)                           \
    do {                                    \
        const orthon_status tried = (call); \
        if (tried != ORTHON_OK)             \
            return tried;                   \
    } while (0)
