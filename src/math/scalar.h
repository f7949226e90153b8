/* The element type of a file that is compiled once per type, with TYPE set to ORTHON_FLOAT32's number, ...
 *
 * `real` has C's operators. `scalar` is `real` or a pair of them, and has the functions below, so that the
 * Hermitian form of an algorithm is also its real form. INLINE and the two estimates come from the platform
 * that the file is built for. */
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

#if IS_DOUBLE
typedef double real;
typedef uint64_t real_bits;
#define EPSILON DBL_EPSILON
#define ROOT_OF_MIN 0x1p-511 /* its square is the smallest normal number */
#define WITH_PRECISION(name) name
enum { FRACTION_BITS = 52, EXPONENT_BIAS = 1023 };
#else
typedef float real;
typedef uint32_t real_bits;
#define EPSILON FLT_EPSILON
#define ROOT_OF_MIN 0x1p-63F
#define WITH_PRECISION(name) name##f
enum { FRACTION_BITS = 23, EXPONENT_BIAS = 127 };
#endif

#define REAL(x) ((real)(x))
#define NOT_A_NUMBER REAL(NAN)

INLINE real absolute(real x)
{
    return WITH_PRECISION(fabs)(x);
}

INLINE real larger(real x, real y)
{
    return WITH_PRECISION(fmax)(x, y);
}

INLINE real with_sign_of(real x, real sign)
{
    return WITH_PRECISION(copysign)(x, sign);
}

INLINE real exact_root(real x)
{
    return WITH_PRECISION(sqrt)(x);
}

INLINE real nearest_integer(real x)
{
    return WITH_PRECISION(rint)(x);
}

/* x, or the number of its sign and of magnitude `floor` if that is larger. */
INLINE real at_least(real floor, real x)
{
    return with_sign_of(larger(absolute(x), floor), x);
}

/* x · y + z, rounded once. */
INLINE real fused(real x, real y, real z)
{
    return WITH_PRECISION(fma)(x, y, z);
}

INLINE real choose_real(bool condition, real yes, real no)
{
    return condition ? yes : no;
}

INLINE real_bits bits_of(real x)
{
    real_bits bits;
    memcpy(&bits, &x, sizeof bits);
    return bits;
}

INLINE real from_bits(real_bits bits)
{
    real x;
    memcpy(&x, &bits, sizeof x);
    return x;
}

/* The 32 bits that hold the sign and the exponent. */
INLINE uint32_t top_word(real x)
{
    return (uint32_t)(bits_of(x) >> (8 * sizeof(real) - 32));
}

INLINE real from_top_word(uint32_t word)
{
    return from_bits((real_bits)word << (8 * sizeof(real) - 32));
}

/* The next four take normal numbers only. A GPU's estimates have some 22 bits and a bias that would add up
 * over many rotations, so all but the first get a correction step, of third order in double precision. */

INLINE real rough_reciprocal(real x)
{
    return WITH_PRECISION(estimate_reciprocal)(x);
}

INLINE real reciprocal(real x)
{
    const real y = rough_reciprocal(x);
    const real error = fused(-x, y, 1);
    return fused(y, IS_DOUBLE ? fused(error, error, error) : error, y);
}

INLINE real inverse_root(real x)
{
    const real y = WITH_PRECISION(estimate_inverse_root)(x);
    const real error = fused(-x * y, y, 1);
    if (IS_DOUBLE)
        return fused(y * error, fused(error, REAL(0.375), REAL(0.5)), y);
    return fused(y * REAL(0.5), error, y);
}

INLINE real root(real x)
{
    const real y = IS_DOUBLE ? inverse_root(x) : WITH_PRECISION(estimate_inverse_root)(x);
    const real guess = x * y;
    return fused(fused(-guess, guess, x), y * REAL(0.5), guess);
}

#if IS_COMPLEX
#include "math/complex_scalar.h"
#else
#include "math/real_scalar.h"
#endif

INLINE scalar from_real(real x)
{
    return make_scalar(x, 0);
}

INLINE scalar zero(void)
{
    return make_scalar(0, 0);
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

INLINE scalar choose(bool condition, scalar yes, scalar no)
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
