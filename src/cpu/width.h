/* The width of the vectors that the CPU routes use. Files on vectors are compiled once for each. */
#pragma once

/* The builds of a name for all widths and types, as [width][type]. */
#ifdef __x86_64__
#define EACH_WIDTH(name) EACH_TYPE(name##_128), EACH_TYPE(name##_256), EACH_TYPE(name##_512)
enum { WIDTH_COUNT = 3 };
#else
#define EACH_WIDTH(name) EACH_TYPE(name##_128)
enum { WIDTH_COUNT = 1 };
#endif

/* Vectors have 128 · 2^vector_width bits, once find_vector_width has returned. */
extern int vector_width;

/* The widest that the CPU has, up to ORTHON_VECTOR_BITS as it was at the first call. */
void find_vector_width(void);
