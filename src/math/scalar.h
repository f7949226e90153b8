/* The element type of a file that is compiled once per type, with TYPE set to ORTHON_FLOAT32's number, ...
 *
 * `real` has C's operators, and comparing two gives a `flag`, which has & and |. It is one `element`, or with
 * IN_LANES a vector of them, so shared mathematics has no branches and writes its constants as REAL(x).
 * `scalar` is `real` or a pair of them, and has the functions below, so that the Hermitian form of an
 * algorithm is also its real form. INLINE and the estimates come from the platform that the file is built
 * for. */
#pragma once

#include <float.h>
#include <math.h>
#include <string.h>

#include "core/common.h"
#include "platform.h"

#define IS_DOUBLE (TYPE % 2)
#define IS_COMPLEX (TYPE / 2)

#if TYPE == 0
#define SUFFIX f32
#elif TYPE == 1
#define SUFFIX f64
#elif TYPE == 2
#define SUFFIX c64
#else
#define SUFFIX c128
#endif
#define TYPED(name) JOIN(name, SUFFIX)
#define CLASSED(name) TYPED(JOIN(name, SIZE_CLASS))

#if IS_DOUBLE
typedef double element;
typedef uint64_t element_bits;
typedef int64_t signed_element_bits;
#define EPSILON DBL_EPSILON
#define ROOT_OF_MIN 0x1p-511 /* its square is the smallest normal number */
#define WITH_PRECISION(name) name
enum { FRACTION_BITS = 52, EXPONENT_BIAS = 1023 };
#else
typedef float element;
typedef uint32_t element_bits;
typedef int32_t signed_element_bits;
#define EPSILON FLT_EPSILON
#define ROOT_OF_MIN 0x1p-63F
#define WITH_PRECISION(name) name##f
enum { FRACTION_BITS = 23, EXPONENT_BIAS = 127 };
#endif

#ifdef IN_LANES
#include "math/vector_real.h"
#else
#include "math/single_real.h"
#endif

#define NOT_A_NUMBER REAL(NAN)

/* x, or the number of its sign and of magnitude `floor` if that is larger. */
INLINE real at_least(real floor, real x)
{
    return with_sign_of(larger(absolute(x), floor), x);
}

#if IS_COMPLEX
#include "math/complex_scalar.h"
#else
#include "math/real_scalar.h"
#endif

INLINE scalar from_real(real x)
{
    return make_scalar(x, REAL(0));
}

INLINE scalar zero(void)
{
    return make_scalar(REAL(0), REAL(0));
}

INLINE scalar conjugate(scalar x)
{
    return make_scalar(real_part(x), -imaginary_part(x));
}

INLINE scalar negate(scalar x)
{
    return make_scalar(-real_part(x), -imaginary_part(x));
}

INLINE scalar add(scalar x, scalar y)
{
    return make_scalar(real_part(x) + real_part(y), imaginary_part(x) + imaginary_part(y));
}

INLINE scalar scale(real factor, scalar x)
{
    return make_scalar(factor * real_part(x), factor * imaginary_part(x));
}

INLINE scalar choose(flag condition, scalar yes, scalar no)
{
    return make_scalar(choose_real(condition, real_part(yes), real_part(no)),
                       choose_real(condition, imaginary_part(yes), imaginary_part(no)));
}

/* z + conj(x) · y: a term of an inner product. */
INLINE scalar add_inner(scalar z, scalar x, scalar y)
{
    return add_product(z, conjugate(x), y);
}

/* z - x · y */
INLINE scalar subtract_product(scalar z, scalar x, scalar y)
{
    return add_product(z, negate(x), y);
}

#ifndef IN_LANES
/* The first element of a view's matrix number `index`. */
INLINE scalar *matrix_at(const orthon_view *view, int64_t index)
{
    return (scalar *)view->data + index * view->batch_stride;
}

/* Value number `i` of matrix number `index`, in a view of real values. */
INLINE real *value_at(const orthon_view *values, int64_t index, int64_t i)
{
    return (real *)values->data + index * values->batch_stride + i * values->row_stride;
}
#endif
