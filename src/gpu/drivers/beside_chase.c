#include "gpu/drivers/beside_chase.h"

#include "core/view.h"
#include "gpu/band_launchers.h"
#include "gpu/drivers/apply_reflectors.h"
#include "gpu/drivers/gemm.h"

/* The chase has a block for each window. With more, an H100 has too little idle to hide the extra work. The
 * emulator's build has fewer. */
#ifndef MOST_WINDOWS_BESIDE
#define MOST_WINDOWS_BESIDE 96
#endif

bool forms_beside_chase(const problem *p, const chased *chase)
{
    return p->a.batch == 1 && p->left.columns >= p->a.rows &&
           p->a.rows <= (int64_t)MOST_WINDOWS_BESIDE * chase->width;
}

/* A column for each of the matrix's, from its diagonal down. The last ones run past its end. */
static orthon_view take_diagonals(arena *scratch, const chased *chase, int64_t device)
{
    return arena_take_matrices(scratch, chase->type, device, chase->batch, chase->width + 1, chase->n);
}

size_t chase_and_form_bytes(const queue *q, const chased *chase, const reflectors *h)
{
    arena counter = {nullptr, 0, 0};
    take_diagonals(&counter, chase, q->device);
    arena_take(&counter, (int64_t)chase_bytes(q, chase));
    return counter.used + apply_reflectors_bytes(h, chase->n);
}

static orthon_status form(const queue *q, const reflectors *h, orthon_view formed, arena scratch)
{
    static identity_launcher *const start[] = {EACH_TYPE(set_identity)};
    TRY(start[formed.type](q, &formed));
    return apply_reflectors(q, h, BY_Q_ON_DIAGONAL, formed, scratch);
}

/* The chase is queued first, as its blocks must all find room. A graph has the same work in one queue. */
orthon_status chase_and_form(const queue *q, const reduction *r, const chased *chase, const reflectors *h,
                             orthon_view formed, arena scratch)
{
    static pair_launcher *const copy[] = {EACH_TYPE(copy_view)};
    const orthon_view diagonals = take_diagonals(&scratch, chase, q->device);
    orthon_view source = view_block(r->matrix, 0, 0, diagonals.rows, chase->n);
    source.column_stride++;
    TRY(copy[chase->type](q, &(view_pair){view_transposed(diagonals), view_transposed(source)}));
    orthon_view wide = view_block(diagonals, 0, 0, chase->n, chase->n);
    wide.column_stride--;
    if (chase->sides == 2)
        wide = view_transposed(wide);

    const arena chasing = scratch;
    arena_take(&scratch, (int64_t)chase_bytes(q, chase));
    const bool forks = !gpu_is_capturing(q);
    queue side = *q;
    if (forks)
        TRY(gpu_fork(q, &side));
    orthon_status status = chase_band(q, &wide, chase, r->band, chasing);
    if (status == ORTHON_OK)
        status = form(&side, h, formed, scratch);
    const orthon_status joined = forks ? gpu_join(q, &side) : ORTHON_OK;
    return status != ORTHON_OK ? status : joined;
}

static orthon_view take_product(arena *scratch, const orthon_view *x, arena *room)
{
    const orthon_view product =
        view_transposed(arena_take_matrices(scratch, x->type, x->device, x->batch, x->columns, x->rows));
    *room = gemm_take_room(scratch, large_gemm_bytes(&product, MIN(range_terms(x->type), x->rows)));
    return product;
}

size_t times_formed_bytes(const orthon_view *x)
{
    arena counter = {nullptr, 0, 0};
    arena room;
    take_product(&counter, x, &room);
    return counter.used;
}

orthon_status times_formed(const queue *q, orthon_view formed, orthon_view *x, arena scratch)
{
    const orthon_view source = *x;
    arena room;
    *x = take_product(&scratch, x, &room);
    return gemm_in_ranges(q, *x, plain(formed), plain(source), room);
}
