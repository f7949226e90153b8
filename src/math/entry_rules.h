/* What composed/entries.h says of each rule. */
#pragma once

#include "composed/entries.h"
#include "math/pivot.h"
#include "math/sign_rule.h"

INLINE int64_t offset_of(const orthon_view *view, int64_t index, int64_t i, int64_t j)
{
    return index * view->batch_stride + i * view->row_stride + j * view->column_stride;
}

INLINE scalar entry_of(const orthon_view *view, bool is_conjugated, int64_t index, int64_t i, int64_t j)
{
    const scalar x = ((const scalar *)view->data)[offset_of(view, index, i, j)];
    return is_conjugated ? conjugate(x) : x;
}

INLINE real weight_of(const entry_job *job, int64_t index, int64_t i)
{
    return job->values.columns > 0 ? *value_at(&job->values, index, i) : 1;
}

INLINE real scale_of(const entry_job *job, int64_t index)
{
    return job->scales.marks && job->scales.marks[index] ? (real)job->scales.factor : 1;
}

INLINE real real_of(const orthon_view *view, int64_t index, int64_t i, int64_t j)
{
    return ((const real *)view->data)[offset_of(view, index, i, j)];
}

INLINE bool has_full_rank(const entry_job *job, int64_t index)
{
    return job->ranks && job->ranks[index] >= job->full_rank;
}

INLINE bool is_negligible(const entry_job *job, int64_t index, int64_t i)
{
    const double relative = job->first * (double)weight_of(job, index, 0);
    const double fixed = job->second * (double)scale_of(job, index);
    return (double)weight_of(job, index, i) <= MAX(relative, fixed);
}

/* Whether the cutoff would leave fewer of the values, if there are any, than the matrix's rank. */
INLINE bool loses_rank(const entry_job *job, int64_t index)
{
    return job->values.rows > 0 && job->ranks[index] > 0 && is_negligible(job, index, job->ranks[index] - 1);
}

INLINE bool is_finite_column(const entry_job *job, int64_t index, int64_t j)
{
    bool is_finite = true;
    for (int64_t i = 0; i < job->x.rows; i++)
        is_finite = is_finite && pivot_size(entry_of(&job->x, false, index, i, j)) < REAL(INFINITY);
    return is_finite;
}

INLINE bool has_finite_values(const entry_job *job, int64_t index)
{
    return job->values.rows == 0 || (absolute(weight_of(job, index, 0)) < REAL(INFINITY) &&
                                     absolute(weight_of(job, index, job->values.rows - 1)) < REAL(INFINITY));
}

INLINE scalar product_entry(const entry_job *job, int64_t index, int64_t i, int64_t j)
{
    scalar sum = zero();
    UNROLL_BY(4)
    for (int64_t l = 0; l < job->x.columns; l++)
        sum = add_product(sum,
                          scale(weight_of(job, index, l), entry_of(&job->x, job->conjugates_x, index, i, l)),
                          entry_of(&job->y, job->conjugates_y, index, l, j));
    return scale(scale_of(job, index), sum);
}

/* The reciprocal of the value may overflow. */
INLINE scalar quotient_entry(const entry_job *job, int64_t index, int64_t i, int64_t j)
{
    const scalar x = entry_of(&job->x, job->conjugates_x, index, i, j);
    const real value = weight_of(job, index, i);
    return is_negligible(job, index, i) ? scale(0, x)
                                        : make_scalar(real_part(x) / value, imaginary_part(x) / value);
}

/* The power of two near the largest entry of column j of x. */
INLINE real column_binade(const entry_job *job, int64_t index, int64_t j)
{
    real largest = 0;
    for (int64_t i = 0; i < job->x.rows; i++)
        largest = larger(largest, pivot_size(entry_of(&job->x, false, index, i, j)));
    return binade_of(largest);
}

/* Times a power of two that takes it near 1. */
INLINE scalar leading_entry(const entry_job *job, int64_t index, int64_t j)
{
    const real to_unit = over_binade(column_binade(job, index, j));
    real largest = 0;
    for (int64_t i = 0; i < job->x.rows; i++)
        largest = larger(largest, abs2(scale(to_unit, entry_of(&job->x, false, index, i, j))));
    scalar leader = from_real(1);
    for (int64_t i = job->x.rows - 1; i >= 0; i--) {
        const scalar x = scale(to_unit, entry_of(&job->x, false, index, i, j));
        leader = choose(can_lead(x, largest), x, leader);
    }
    return leader;
}

/* The product of an entry and its own conjugate phase is real only up to rounding. */
INLINE scalar signed_entry(const entry_job *job, int64_t index, int64_t i, int64_t j)
{
    const scalar x =
        mul(entry_of(&job->x, false, index, i, j), phase_of(entry_of(&job->y, true, index, j, 0)));
    const bool is_real = absolute(imaginary_part(x)) <= 2 * EPSILON * real_part(x);
    return is_real ? from_real(real_part(x)) : x;
}

INLINE scalar scalar_entry(const entry_job *job, int64_t index, int64_t i, int64_t j)
{
    switch (job->rule) {
    case COPY:
        return scale(weight_of(job, index, j) * scale_of(job, index),
                     entry_of(&job->x, job->conjugates_x, index, i, j));
    case PRODUCT:
        return product_entry(job, index, i, j);
    case DIFFERENCE:
        return scale(scale_of(job, index), add(entry_of(&job->x, false, index, i, j),
                                               negate(entry_of(&job->y, false, index, i, j))));
    case QUOTIENT:
        return quotient_entry(job, index, i, j);
    case IDENTITY:
        return from_real(REAL(i == j));
    case CHOICE:
        return entry_of(has_full_rank(job, index) ||
                                (loses_rank(job, index) && is_finite_column(job, index, j))
                            ? &job->x
                            : &job->y,
                        false, index, i, j);
    case SIGNED:
        return signed_entry(job, index, i, j);
    default:
        return leading_entry(job, index, i);
    }
}

INLINE real strided_sum(const entry_job *job, int64_t index, int64_t i, int64_t j)
{
    double sum = 0;
    UNROLL_BY(4)
    for (int64_t l = i; l < job->x.rows; l += job->target.rows)
        sum += (double)(job->rule == SUMS ? real_of(&job->x, index, l, j)
                                          : abs2(entry_of(&job->x, false, index, l, j)));
    return (real)sum * scale_of(job, index);
}

/* The exponent stays in double precision: rounded, 1/3 would cost a float up to 30 roundings. A negative
 * value is rounding error if it is within eigh's bound on errors, or if it would give a NaN and is within √ε
 * of the largest. */
INLINE real power_of(const entry_job *job, int64_t index, int64_t i)
{
    const double p = job->first;
    const real value = weight_of(job, index, i);
    const real largest = weight_of(job, index, job->values.rows - 1);
    const double unit = (double)scale_of(job, index);
    const bool is_shifted_up = (double)value + job->second * unit > 0;
    const real bound =
        is_shifted_up ? (50 + 8 * exact_root(REAL(job->values.rows))) * EPSILON : exact_root(EPSILON);
    const bool is_rounding = p != rint(p) && value < 0 && value >= -bound * largest;
    const double shifted = (is_rounding ? 0 : (double)value) + job->second * unit;
    const bool is_in_range = fabs(shifted / unit) < (double)INFINITY;
    const double power = is_in_range ? pow(shifted / unit, p) * unit : pow(shifted, p) * pow(unit, 1 - p);
    return has_finite_values(job, index) ? (real)power : NOT_A_NUMBER;
}

INLINE real normalizer(const entry_job *job, int64_t index, int64_t j)
{
    const real binade = column_binade(job, index, j);
    real sum = 0;
    for (int64_t i = 0; i < job->x.rows; i++)
        sum += abs2(scale(over_binade(binade), entry_of(&job->x, false, index, i, j)));
    return sum == 0 ? 0 : over_binade(binade_of(binade * exact_root(sum)));
}

INLINE real real_entry(const entry_job *job, int64_t index, int64_t i, int64_t j)
{
    switch (job->rule) {
    case POWERS:
        return power_of(job, index, i);
    case REFLECTED:
        return i == job->target.rows - 1 && real_part(entry_of(&job->x, false, index, 0, 0)) < 0
                   ? -weight_of(job, index, i)
                   : weight_of(job, index, i);
    case NORMALIZERS:
        return normalizer(job, index, i);
    default:
        return strided_sum(job, index, i, j);
    }
}

INLINE int32_t integer_entry(const entry_job *job, int64_t index, int32_t before)
{
    const bool has_nan = job->values.rows > 0 && !(absolute(weight_of(job, index, 0)) >= 0);
    if (job->rule == INFOS)
        return job->values.rows == 0 ? ORTHON_INFO_OK : before || !has_nan ? before : (int32_t)job->first;
    int32_t rank = 0;
    for (int64_t i = 0; i < job->values.rows; i++)
        rank += (has_full_rank(job, index) && i < job->ranks[index]) || !is_negligible(job, index, i);
    return has_finite_values(job, index) ? rank : -1;
}

INLINE bool is_huge(const entry_job *job, scalar x)
{
    const real size = larger(absolute(real_part(x)), absolute(imaginary_part(x)));
    return size > (real)job->first && size < REAL(INFINITY);
}

INLINE bool earns_mark(const entry_job *job, int64_t index, int64_t i, int64_t j)
{
    if (job->rule == HUGE_ENTRY)
        return is_huge(job, entry_of(&job->x, false, index, i, j));
    if (job->rule == HIGH_PRODUCT)
        return !((double)real_of(&job->x, index, i, 0) * (double)real_of(&job->y, index, i, 0) < job->first);
    return job->rule == MARKED || is_negligible(job, index, job->values.rows - 1);
}

INLINE void compute_entry(const entry_job *job, int64_t index, int64_t i, int64_t j)
{
    const int64_t at = offset_of(&job->target, index, i, j);
    if (job->only && !job->only[index])
        return;
    if (job->rule >= HUGE_ENTRY) {
        if (earns_mark(job, index, i, j))
            ((volatile int32_t *)job->target.data)[at] = 1;
    } else if (job->rule >= RANKS) {
        int32_t *integer = (int32_t *)job->target.data + at;
        *integer = integer_entry(job, index, job->rule == INFOS ? *integer : 0);
    } else if (job->rule >= SQUARES) {
        ((real *)job->target.data)[at] = real_entry(job, index, i, j);
    } else {
        const bool is_mirrored = job->is_hermitian && j > i;
        const scalar x = scalar_entry(job, index, is_mirrored ? j : i, is_mirrored ? i : j);
        ((scalar *)job->target.data)[at] = is_mirrored                   ? conjugate(x)
                                           : job->is_hermitian && i == j ? from_real(real_part(x))
                                                                         : x;
    }
}
