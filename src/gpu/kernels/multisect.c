/* The eigenvalues of large tridiagonal matrices by multisection: a team has a value, and each of its lanes
 * counts at another point of the bracket. Points are keys (sturm.h), with a sign. Where there are values
 * enough to fill the GPU, each has one lane, which bisects. */
#include "gpu/bidiagonal_launchers.h"
#include "gpu/stages/counts.h"
#include "gpu/stages/spectrum.h"

enum { PREPARING_WARPS = 8 };

typedef struct {
    multisection_job job;
    int padded; /* a multiple of TERM_GROUP */
    int team_bits;
    bool is_bidiagonal;
} arguments;

/* A matrix's terms are d and e², scaled. One more follows them, with the factor that undoes the scaling as
 * its `diagonal`, and zero `above` for a diagonal matrix. */
INLINE band_entry *terms_of(const arguments *p, int index)
{
    return (band_entry *)p->job.terms + (ptrdiff_t)index * (p->padded + 2);
}

INLINE band_entry term_for(const arguments *p, int index, int k, real factor)
{
    const int row = k >> p->is_bidiagonal;
    const band_entry entry = band_at(&p->job.band, index, row);
    return sturm_term(p->is_bidiagonal ? spread_entry(entry, k) : entry, factor, row >= p->job.band.columns);
}

/* A block for each matrix. The signs of a bidiagonal one do not matter, and its diagonal loses them. */
INLINE void prepare_terms(const arguments *p)
{
    const orthon_view *band = &p->job.band;
    const int index = (int)block_index();
    uint32_t magnitude = 0;
    bool is_coupled = false;
    for (int k = thread_index(); k < band->columns; k += block_threads()) {
        const band_entry entry = band_at(band, index, k);
        magnitude = include_magnitude(include_magnitude(magnitude, entry.above), entry.diagonal);
        is_coupled |= entry.above != 0;
        if (p->is_bidiagonal)
            value_at(band, index, 0)[2 * k + 1] = absolute(entry.diagonal);
    }
    const scaling by = sturm_scaling(block_max(magnitude, (uint32_t *)shared_memory()));
    is_coupled = block_barrier_any(is_coupled);

    for (int k = thread_index(); k < p->padded; k += block_threads())
        terms_of(p, index)[k] = term_for(p, index, k, by.apply);
    const band_entry summary = {REAL(is_coupled), by.undo};
    if (thread_index() == 0)
        terms_of(p, index)[p->padded] = summary;
}

INLINE real signed_number_for(signed_element_bits key)
{
    return key < 0 ? -number_for((real_bits)-key) : number_for((real_bits)key);
}

/* Eigenvalue number `rank`, rounded towards zero. A team takes the first point that lies above its value, so
 * teams decide alike until their values part, and the results are in order even where counts are not. */
INLINE real close_in(team t, const band_entry *terms, int padded, int rank)
{
    signed_element_bits low = -((signed_element_bits)1 << KEY_BITS);
    signed_element_bits high = -low;
    UNROLL_BY(1)
    while (warp_ballot(high - low > 1)) {
        const signed_element_bits step =
            (signed_element_bits)DIVIDE_UP((real_bits)(high - low), (real_bits)t.lanes + 1);
        const signed_element_bits key = low + step * (t.lane + 1);
        const bool lies_above =
            evaluate(terms, padded, signed_number_for(MIN(key, high))).changes > rank || key >= high;
        const uint32_t above = team_ballot(t, lies_above);
        const int below = above ? trailing_zeros(above) : t.lanes;
        low += step * below;
        high = MIN(high, low + step);
    }
    return signed_number_for(low < 0 ? high : low);
}

INLINE void find_values(const arguments *p)
{
    const orthon_view *band = &p->job.band;
    const int n = (int)band->columns;
    const team t = join_team(p->team_bits, block_threads() >> p->team_bits, band->batch * n);
    const int index = (int)t.index / n;
    const int rank = (int)t.index % n;
    const band_entry summary = terms_of(p, index)[p->padded];

    /* The values of a diagonal matrix, the identity and zero among them, are exact. */
    const bool is_diagonal = summary.above == 0;
    const real *diagonal = value_at(band, index, 0) + 1;
    int place = rank;
    if (warp_ballot(is_diagonal))
        place = p->is_bidiagonal ? descending_place(t, diagonal, 2, n, rank)
                                 : place_among(t, diagonal, 2, n, rank);

    const int from_lowest = p->is_bidiagonal ? 2 * n - 1 - rank : rank;
    real value = 0;
    if (warp_ballot(!is_diagonal))
        value = t.lanes == 1 ? bisect(terms_of(p, index), p->padded, from_lowest)
                             : close_in(t, terms_of(p, index), p->padded, from_lowest);
    value = p->is_bidiagonal && value <= 0 ? 0 : value;
    store_in_spectrum(t, &p->job.out, index, is_diagonal ? place : rank,
                      is_diagonal ? diagonal[(ptrdiff_t)2 * rank] : value * summary.diagonal);
}

KERNEL(prepare_kernel, prepare_terms, arguments, PREPARING_WARPS *WARP, 1);
KERNEL(values_kernel, find_values, arguments, 4 * WARP, 4);

/* More lanes shorten the search only by their logarithm, so they pay only on an idle GPU. */
static orthon_status launch(const queue *q, const multisection_job *job, bool is_bidiagonal)
{
    const int64_t n = job->band.columns;
    const int64_t values = job->band.batch * n;
    const int bits = bits_to_fill(q, values, 3, WARP);
    const arguments p = {*job, (int)ROUND_UP(n << is_bidiagonal, TERM_GROUP), bits > IS_DOUBLE ? bits : 0,
                         is_bidiagonal};
    const int warps = MIN(DIVIDE_UP(p.padded, WARP), PREPARING_WARPS);
    TRY(gpu_launch(q, &prepare_kernel,
                   independent_blocks(job->band.batch, warps, sizeof(uint32_t) * PREPARING_WARPS), &p));
    return gpu_launch(q, &values_kernel, shape_for_warps(q, DIVIDE_UP(values << p.team_bits, WARP), 4, 0),
                      &p);
}

orthon_status TYPED(multisect)(const queue *q, const multisection_job *job)
{
    return launch(q, job, false);
}

orthon_status TYPED(multisect_bidiagonal)(const queue *q, const multisection_job *job)
{
    return launch(q, job, true);
}
