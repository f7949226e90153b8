/* x = T⁻¹ x for one column of X at a time, with T read once, where it lies. A warp has WARP rows. It takes
 * their pieces of T (stages/piece.h) from left to right as the parts of x appear, and then solves with the
 * piece on the diagonal. The parts go to the later warps of its block through shared memory, and to later
 * blocks as notes. The launcher reverses an upper triangle into a lower one. */
#include "gpu/stages/eliminate.h"
#include "gpu/stages/exchange.h"
#include "gpu/stages/piece.h"
#include "gpu/system_launchers.h"

enum { MAX_WARPS = sizeof(scalar) == 4 ? 8 : 4, BUSY_WARPS = 4 };

typedef struct {
    substitution_job job;
    int blocks; /* for a column */
    uint32_t *magnitudes, *tickets;
    note *notes; /* for each column and row */
} arguments;

typedef struct {
    piece beside, diagonal;
    divisor divisors[WARP];
    alignas(PACK_BYTES) scalar received[WARP];
    scalar solved[WARP];
} warp_memory;

typedef struct {
    uint32_t ticket;
    warp_memory of[MAX_WARPS];
} block_memory;

INLINE void start_loading(piece *to, const orthon_view *t, int64_t index, int top, int left)
{
    const orthon_view part = part_of(t, index, top, left);
    transfer_square(whole_warp(), as_tile(to), &part, INTO_TILE);
}

/* Clears what is not to be read of the lane's row. Returns the magnitude of the rest. */
INLINE uint32_t prepare_diagonal(warp_memory *own, bool has_row, bool divides)
{
    scalar row[WARP];
    uint32_t magnitude = 0;
    const scalar pivot = has_row && divides ? own->diagonal.at[lane_index()][lane_index()] : zero();
    own->divisors[lane_index()] = divisor_for(pivot);
    read_row(row, &own->diagonal);
    UNROLL
    for (int c = 0; c < WARP; c++) {
        row[c] = choose(has_row && c < lane_index(), row[c], zero());
        magnitude = include_magnitude(magnitude, row[c]);
    }
    write_row(&own->diagonal, row, 1);
    warp_barrier();
    return include_magnitude(magnitude, pivot);
}

/* Every lane solves with each diagonal block of four rows, which saves three exchanges. */
INLINE scalar solve_with_diagonal(const warp_memory *own, scalar x, bool divides)
{
    scalar solution = zero();
    UNROLL
    for (int first = 0; first < WARP; first += QUAD) {
        const quad row = *(const quad *)&own->diagonal.at[lane_index()][first];
        quad y;
        UNROLL
        for (int k = 0; k < QUAD; k++) {
            const quad block = *(const quad *)&own->diagonal.at[first + k][first];
            y.at[k] = from_lane(x, first + k, WARP);
            UNROLL
            for (int c = 0; c < k; c++)
                y.at[k] = subtract_product(y.at[k], block.at[c], y.at[c]);
            if (divides)
                y.at[k] = quotient(y.at[k], own->divisors[first + k]);
            solution = choose(lane_index() == first + k, y.at[k], solution);
        }
        UNROLL
        for (int k = 0; k < QUAD; k++)
            x = subtract_product(x, row.at[k], y.at[k]);
    }
    return solution;
}

INLINE scalar row_times(const scalar row[WARP], const scalar *part)
{
    quad sums = {{zero()}};
    UNROLL
    for (int c = 0; c < WARP; c++)
        sums.at[c % QUAD] =
            add_product(sums.at[c % QUAD], row[c], ((const pack *)part)[c / PACK].at[c % PACK]);
    return add(add(sums.at[0], sums.at[1]), add(sums.at[2], sums.at[3]));
}

/* conj(T)⁻¹ x = conj(T⁻¹ conj(x)). */
INLINE void sweep_in_relay(const arguments *p, bool divides)
{
    const substitution_job *job = &p->job;
    block_memory *memory = (block_memory *)shared_memory();
    warp_memory *own = &memory->of[warp_index()];
    const int n = (int)job->x.rows;
    const int columns = (int)job->x.columns;
    const int all_columns = (int)job->x.batch * columns;
    const int number = p->blocks > 1 ? take_ticket(p->tickets, &memory->ticket) : (int)block_index();
    const int index = number % all_columns / columns;
    const int block_top = number / all_columns * block_threads();
    const int block_end = block_top + block_threads();
    const int top = block_top + warp_index() * WARP;
    const int i = top + lane_index();
    const int64_t first_note = (int64_t)(number % all_columns) * n + lane_index();
    scalar *entry = matrix_at(&job->x, index) + (MIN(i, n - 1) * job->x.row_stride + number % columns);
    scalar x = zero();
    uint32_t magnitude = 0;
    if (top < n) {
        start_loading(&own->diagonal, &job->triangle, index, top, top);
        if (top > 0)
            start_loading(&own->beside, &job->triangle, index, top, 0);
        x = choose(i < n, job->is_conjugated ? conjugate(*entry) : *entry, zero());
        finish_copies();
        warp_barrier();
        magnitude = prepare_diagonal(own, i < n, divides);
    }
    scalar rest = zero();
    UNROLL_BY(1)
    for (int left = 0; left < MIN(block_end, n); left += WARP) {
        const bool is_beside = left < top && top < n;
        scalar row[WARP] = {zero()};
        if (is_beside) {
            finish_copies();
            warp_barrier();
            read_row(row, &own->beside);
            warp_barrier();
            if (left + WARP < top)
                start_loading(&own->beside, &job->triangle, index, top, left + WARP);
            UNROLL
            for (int c = 0; c < WARP; c++)
                magnitude = include_magnitude(magnitude, row[c]);
        } else if (left == top) {
            own->solved[lane_index()] = x = solve_with_diagonal(own, x, divides);
            if (block_end < n)
                post_note(p->notes + (first_note + top), x);
        }
        if (left >= block_top)
            block_barrier();
        else if (is_beside)
            own->received[lane_index()] = await_note(p->notes + (first_note + left));
        warp_barrier();
        if (is_beside) {
            const scalar *part =
                left < block_top ? own->received : memory->of[(left - block_top) / WARP].solved;
            rest = add(rest, negate(choose(i < n, row_times(row, part), zero())));
            carry_over(&x, &rest);
        }
    }
    if (i < n)
        *entry = job->is_conjugated ? conjugate(x) : x;
    if (i < n && p->magnitudes && !is_finite_magnitude(magnitude))
        raise_to(&p->magnitudes[index], magnitude);
}

INLINE void relay_with_ones(const arguments *p)
{
    sweep_in_relay(p, false);
}

INLINE void relay_with_diagonal(const arguments *p)
{
    sweep_in_relay(p, true);
}

KERNEL(unit_kernel, relay_with_ones, arguments, MAX_WARPS *WARP, 1);
KERNEL(dividing_kernel, relay_with_diagonal, arguments, MAX_WARPS *WARP, 1);

// NOLINTNEXTLINE(readability-non-const-parameter): the kernel writes them
orthon_status TYPED(relay_sweep)(const queue *q, const substitution_job *job, uint32_t *magnitudes,
                                 void *zeros)
{
    const int64_t n = job->x.rows;

    /* Larger blocks have fewer notes to wait for, and smaller ones fill the GPU better. */
    const bool is_busy =
        job->x.batch * job->x.columns * n > (int64_t)q->gpu.multiprocessors * MAX_WARPS * WARP;
    const int fitting = (int)((q->gpu.shared_bytes - PACK_BYTES) / sizeof(warp_memory));
    const int warps = (int)MIN(DIVIDE_UP(n, WARP), MIN(fitting, is_busy ? BUSY_WARPS : MAX_WARPS));
    const arguments p = {as_lower(*job), (int)DIVIDE_UP(n, (int64_t)warps * WARP), magnitudes,
                         (uint32_t *)zeros, (note *)zeros + 1};
    const size_t bytes = sizeof(block_memory) - (size_t)(MAX_WARPS - warps) * sizeof(warp_memory);
    return gpu_launch(q, job->kind == UNIT_SWEEP ? &unit_kernel : &dividing_kernel,
                      independent_blocks(job->x.batch * job->x.columns * p.blocks, warps, bytes), &p);
}
