#include "gpu/drivers/through_band.h"

#include "core/view.h"
#include "gpu/drivers/apply_reflectors.h"
#include "gpu/drivers/divide_and_conquer.h"

/* What outlives a stage. The stages take the rest of the arena in turn. */
typedef struct {
    load_job load;
    reduction r;
    void *terms;
    orthon_view z; /* real */
    orthon_view v; /* for a real type the same */
    arena reducing, solving, transforming;
    size_t bytes;
} memory;

/* Longer columns go faster by products. */
static bool is_reflected_in_registers(const orthon_view *a)
{
    return a->rows * element_bytes(a->type) <= LONGEST_COLUMN_BYTES / 4;
}

static void carve_for_vectors(memory *m, arena scratch)
{
    const orthon_view *a = &m->r.matrix;
    const bool is_complex = a->type != m->r.band.type;
    if (is_complex) {
        m->v = view_transposed(arena_take_matrices(&scratch, a->type, a->device, a->batch, a->rows, a->rows));
        m->transforming = scratch;
    }
    m->z = take_band_vectors(&scratch, &m->r.band);
    m->solving = scratch;
    if (!is_complex) {
        m->v = m->z;
        m->transforming = scratch;
    }
    m->bytes = MAX(m->bytes, m->solving.used + divide_and_conquer_bytes(&m->r.band));
    if (!is_reflected_in_registers(a))
        m->bytes = MAX(m->bytes, m->transforming.used + apply_reflectors_bytes(&m->r.q, a->rows));
}

static memory carve(const queue *q, const band_method *method, const problem *p, arena scratch)
{
    const int64_t n = p->a.rows;
    const int64_t batch = p->a.batch;
    const int64_t type = p->a.type;
    const int64_t entry_bytes = 2 * element_bytes(real_type(type));
    memory m = {.load.p = *p};
    m.load.magnitudes = arena_take(&scratch, batch * (int64_t)sizeof(uint32_t));
    m.r.band = orthon_column_major(arena_take(&scratch, batch * n * entry_bytes), real_type(type), q->device,
                                   batch, 2, n);
    if (p->wants_vectors)
        m.r.q = take_reflectors(&scratch, type, q->device, batch, n, n - 1);
    else
        m.terms = arena_take(&scratch, batch * (ROUND_UP(n, WARP) + 2) * entry_bytes);

    m.reducing = scratch;
    m.load.parts = arena_take(&m.reducing, batch * n * (int64_t)sizeof(uint32_t));
    m.load.matrix = m.r.matrix = arena_take_matrices(&m.reducing, type, q->device, batch, n, n);
    m.bytes = m.reducing.used + method->reduction_bytes(q, &m.r.matrix);
    if (p->wants_vectors)
        carve_for_vectors(&m, scratch);
    return m;
}

size_t through_band_bytes(const queue *q, const band_method *method, const problem *p)
{
    return carve(q, method, p, (arena){NULL, 0, 0}).bytes;
}

orthon_status solve_through_band(const queue *q, const band_method *method, const problem *p, arena scratch)
{
    static multisection_launcher *const multisect[] = {EACH_REAL_TYPE(multisect)};
    static reflect_launcher *const reflect[] = {EACH_TYPE(reflect_columns)};
    static pair_launcher *const copy[] = {EACH_TYPE(copy_view)};
    static store_launcher *const store[] = {EACH_TYPE(store_vectors)};
    const int64_t type = p->a.type;
    const memory m = carve(q, method, p, scratch);
    const spectrum values = {p->values, m.load.magnitudes};

    TRY(method->load[type](q, &m.load));
    if (stops_before(p, ORTHON_STAGE_REDUCE))
        return ORTHON_OK;

    if (p->wants_vectors)
        TRY(clear_reflectors(q, &m.r.q));
    TRY(method->reduce(q, &m.r, m.reducing));
    if (stops_before(p, ORTHON_STAGE_SOLVE))
        return ORTHON_OK;

    if (!p->wants_vectors)
        return multisect[real_type(type)](q, &(multisection_job){m.r.band, m.terms, values});
    TRY(divide_and_conquer(q, &m.r.band, values, m.z, m.solving));
    if (stops_before(p, ORTHON_STAGE_BACK_TRANSFORM))
        return ORTHON_OK;

    if (m.v.type != m.z.type)
        TRY(copy[type](q, &(view_pair){m.v, m.z}));
    if (is_reflected_in_registers(&p->a))
        return reflect[type](
            q, &(reflect_job){m.r.q, p->left, m.v, m.load.magnitudes, (int)p->a.rows - 1, false, {0}});
    TRY(apply_reflectors(q, &m.r.q, BY_Q, m.v, m.transforming));
    if (stops_before(p, STAGE_STORE))
        return ORTHON_OK;
    return store[type](q, &(store_job){p->left, m.v, m.load.magnitudes, {0}});
}
