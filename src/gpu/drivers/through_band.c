#include "gpu/drivers/through_band.h"

#include "core/view.h"
#include "gpu/bidiagonal_launchers.h"
#include "gpu/drivers/apply_reflectors.h"
#include "gpu/drivers/beside_chase.h"
#include "gpu/drivers/divide_and_conquer.h"
#include "gpu/drivers/reduction.h"
#include "gpu/packed_launchers.h"

/* What outlives a stage. The stages take the rest of the arena in turn. The SVD has two sides, and its
 * batches of reflectors and vectors have the right sides and then the left. */
typedef struct {
    int sides;
    load_job load;
    reduction r;
    reflectors h;
    chased chase; /* of no rows if there is none */
    bool forms;   /* whether the reflectors are multiplied out beside it */
    orthon_view formed;
    void *terms, *phases;
    orthon_view z; /* real */
    orthon_view v; /* for a real type the same */
    arena reducing, solving, transforming;
    size_t bytes, last_bytes;
} memory;

/* Longer columns go faster by products. */
static bool is_reflected_in_registers(const orthon_view *a)
{
    return a->rows * element_bytes(a->type) <= LONGEST_COLUMN_BYTES / 4;
}

static void carve_for_vectors(memory *m, arena scratch)
{
    const orthon_view *a = &m->r.matrix;
    const int64_t columns = MIN(m->load.p.left.columns, a->rows);
    const bool is_complex = a->type != m->r.band.type;
    if (is_complex) {
        m->v = view_transposed(
            arena_take_matrices(&scratch, a->type, a->device, m->sides * a->batch, columns, a->rows));
        m->transforming = scratch;
    }
    m->z = take_band_vectors(&scratch, &m->r.band, m->sides);
    m->z.columns = columns;
    m->solving = scratch;
    if (!is_complex) {
        m->v = m->z;
        m->transforming = scratch;
    }
    const orthon_view side = view_slice(m->v, 0, a->batch);
    const size_t second = m->chase.n ? apply_chased_bytes(&m->chase) : 0;
    const size_t first = m->forms                       ? times_formed_bytes(&side)
                         : is_reflected_in_registers(a) ? 0
                                                        : apply_reflectors_bytes(&m->h, columns);
    m->last_bytes = m->transforming.used + MAX(first, second);
    m->bytes = MAX(m->bytes, m->solving.used + divide_and_conquer_bytes(&m->r.band, m->sides));
    m->bytes = MAX(m->bytes, m->last_bytes);
}

static void take_sides(memory *m, arena *scratch, const orthon_view *a)
{
    const int64_t n = a->rows;
    m->h = take_reflectors(scratch, a->type, a->device, m->sides * a->batch, n,
                           n - (m->sides == 1 && !m->chase.n));
    m->r.q = reflectors_slice(&m->h, (m->sides - 1) * a->batch, a->batch);
    if (m->sides == 2)
        m->r.p = reflectors_slice(&m->h, 0, a->batch);
}

/* Sides that are formed take the matrix's place, and then their reflectors are not needed. */
static void carve_for_reduction(const queue *q, const band_method *method, memory *m, arena *scratch)
{
    const problem *p = &m->load.p;
    const orthon_view *a = &p->a;
    const int64_t n = a->rows;
    if (m->forms) {
        const orthon_view squares =
            arena_take_matrices(scratch, a->type, q->device, m->sides * a->batch, n, n);
        m->formed = view_transposed(squares);
        m->r.matrix = view_slice(squares, 0, a->batch);
    }
    m->reducing = *scratch;
    if (p->wants_vectors)
        take_sides(m, &m->reducing, a);
    if (!m->forms) {
        *scratch = m->reducing;
        m->r.matrix = arena_take_matrices(&m->reducing, a->type, q->device, a->batch, n, n);
    }
    m->load.matrix = m->r.matrix;
    m->load.parts = arena_take(&m->reducing, a->batch * n * (int64_t)sizeof(uint32_t));
    const size_t first = method->reduction_bytes(q, &m->r.matrix);
    const size_t second = m->forms     ? chase_and_form_bytes(q, &m->chase, &m->h)
                          : m->chase.n ? chase_bytes(q, &m->chase)
                                       : 0;
    m->bytes = m->reducing.used + MAX(first, second);
}

static memory carve(const queue *q, const band_method *method, const problem *p, arena scratch)
{
    const int64_t n = p->a.rows;
    const int64_t batch = p->a.batch;
    const int64_t type = p->a.type;
    const int64_t entry_bytes = 2 * element_bytes(real_type(type));
    memory m = {.sides = p->kind == SVD ? 2 : 1, .load.p = *p};
    m.load.magnitudes = arena_take(&scratch, batch * (int64_t)sizeof(uint32_t));
    m.r.band = orthon_column_major(arena_take(&scratch, batch * n * entry_bytes), real_type(type), q->device,
                                   batch, 2, n);
    if (!p->wants_vectors)
        m.terms = arena_take(&scratch, batch * (ROUND_UP(m.sides * n, WARP) + 2) * entry_bytes);
    else if (p->kind == SVD)
        m.phases = arena_take(&scratch, batch * n * element_bytes(type));
    if (method->needs_chase) {
        m.chase = take_chased(q, &scratch, &p->a, m.sides, p->wants_vectors);
        m.forms = p->wants_vectors && !is_reflected_in_registers(&p->a) && forms_beside_chase(p, &m.chase);
    }
    carve_for_reduction(q, method, &m, &scratch);
    if (p->wants_vectors)
        carve_for_vectors(&m, scratch);
    return m;
}

size_t through_band_bytes(const queue *q, const band_method *method, const problem *p)
{
    return carve(q, method, p, (arena){nullptr, 0, 0}).bytes;
}

size_t through_band_last_bytes(const queue *q, const band_method *method, const problem *p)
{
    return carve(q, method, p, (arena){nullptr, 0, 0}).last_bytes;
}

/* Registers hold columns padded to a power of two. For many that are just past one, shared memory is quicker.
 */
static reflect_launcher *reflection_for(const queue *q, const problem *p)
{
    static reflect_launcher *const in_registers[] = {EACH_TYPE(reflect_columns)};
    static reflect_launcher *const packed[] = {EACH_TYPE(packed_columns)};
    static shared_need *const packed_bytes[] = {EACH_TYPE(packed_eigh_bytes)};
    const int64_t n = p->a.rows;
    const bool is_packed = n > TEAM_LIMIT && 8 * n <= (int64_t)5 << bits_for(n) && p->left.columns == n &&
                           2 * p->a.batch > q->gpu.multiprocessors &&
                           2 * packed_bytes[p->a.type](p) <= q->gpu.shared_bytes;
    return (is_packed ? packed : in_registers)[p->a.type];
}

/* The rows of Vh are the columns of conj(P) Y. They go first, as they have the sign rule. */
static orthon_status transform_back(const queue *q, const problem *p, const memory *m)
{
    static pair_launcher *const copy[] = {EACH_TYPE(copy_view)};
    static store_launcher *const store[] = {EACH_TYPE(store_vectors)};
    const int64_t type = p->a.type;
    const int64_t batch = p->a.batch;
    const bool is_in_registers = is_reflected_in_registers(&p->a);
    if (m->v.type != m->z.type)
        TRY(copy[type](q, &(view_pair){m->v, m->z}));
    if (m->chase.n)
        TRY(apply_chased(q, &m->chase, m->v, m->transforming));
    if (!is_in_registers && !m->forms)
        TRY(apply_reflectors(q, &m->h, BY_Q, m->v, m->transforming));
    if (!is_in_registers && !m->forms && stops_before(p, STAGE_STORE))
        return ORTHON_OK;

    for (int side = 0; side < m->sides; side++) {
        const orthon_view target = side == m->sides - 1 ? p->left : view_transposed(p->right);
        orthon_view source = view_slice(m->v, side * batch, batch);
        if (m->forms)
            TRY(times_formed(q, view_slice(m->formed, side * batch, batch), &source, m->transforming));
        const reflectors h = reflectors_slice(&m->h, side * batch, batch);
        const int count = (int)p->a.rows - (side == 0 && !m->chase.n);
        const pairing pair = {m->phases, side == 1};
        if (is_in_registers)
            TRY(reflection_for(q, p)(
                q, &(reflect_job){h, target, source, m->load.magnitudes, count, false, pair}));
        else
            TRY(store[type](q, &(store_job){target, source, m->load.magnitudes, pair}));
    }
    return ORTHON_OK;
}

orthon_status solve_through_band(const queue *q, const band_method *method, const problem *p, arena scratch)
{
    static multisection_launcher *const multisect[][2] = {{EACH_REAL_TYPE(multisect)},
                                                          {EACH_REAL_TYPE(multisect_bidiagonal)}};
    const int64_t type = p->a.type;
    const memory m = carve(q, method, p, scratch);
    const spectrum values = {p->values, m.load.magnitudes};

    TRY(method->load[type](q, &m.load));
    if (stops_before(p, ORTHON_STAGE_REDUCE))
        return ORTHON_OK;

    if (p->wants_vectors)
        TRY(clear_reflectors(q, &m.h));
    TRY(method->reduce(q, &m.r, m.reducing));
    const orthon_view wide = p->kind == SVD ? view_transposed(m.r.matrix) : m.r.matrix;
    if (m.forms)
        TRY(chase_and_form(q, &m.r, &m.chase, &m.h, m.formed, m.reducing));
    else if (m.chase.n)
        TRY(chase_band(q, &wide, &m.chase, m.r.band, m.reducing));
    if (stops_before(p, ORTHON_STAGE_SOLVE))
        return ORTHON_OK;

    if (!p->wants_vectors)
        return multisect[m.sides - 1][real_type(type)](q, &(multisection_job){m.r.band, m.terms, values});
    TRY(divide_and_conquer(q, &m.r.band, m.sides, values, m.z, p->skipped, m.solving));
    if (stops_before(p, ORTHON_STAGE_BACK_TRANSFORM))
        return ORTHON_OK;
    return transform_back(q, p, &m);
}
