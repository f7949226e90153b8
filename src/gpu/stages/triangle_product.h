/* A Hermitian matrix in memory times x, by a whole grid, which reads its lower triangle once.
 *
 * A strip is a pack of rows for each lane, and reaches to the right edge of its diagonal block. It is cut
 * into units of a few columns, and each warp has a run of units. It keeps the first few in shared memory. The
 * direction alternates, so that a product starts on what the last one left in the cache.
 *
 * Warps leave partial sums, for a unit's rows and for those of its mirror image. */
#pragma once

#include "gpu/stage_launchers.h"
#include "gpu/stages/block.h"

enum {
    STRIP_ROWS = STRIP_BYTES / sizeof(scalar),
    UNIT_COLUMNS = 8,
    DIAGONAL_UNITS = STRIP_ROWS / UNIT_COLUMNS
};

typedef struct {
    pack columns[UNIT_COLUMNS][WARP];
} kept_unit;

typedef struct {
    int strips, units;
    int run; /* units of a warp */
} partition;

INLINE int first_unit(int strip)
{
    return DIAGONAL_UNITS * (strip * (strip + 1) / 2);
}

INLINE int strip_of_unit(int unit)
{
    int strip = 0;
    while (first_unit(strip + 1) <= unit)
        strip++;
    return strip;
}

INLINE partition partition_for(int m)
{
    const int strips = DIVIDE_UP(m, STRIP_ROWS);
    const int units = first_unit(strips - 1) + DIVIDE_UP(m, UNIT_COLUMNS);
    const partition cut = {strips, units, DIVIDE_UP(units, grid_blocks() * block_warps())};
    return cut;
}

/* Where a warp of the grid leaves its sums for a strip's rows. No two pairs that occur have the same sum. */
INLINE scalar *row_sums_of(const panel_job *p, int warp, int strip)
{
    return (scalar *)p->row_sums + (ptrdiff_t)(warp + strip) * STRIP_ROWS;
}

/* Rows and columns past the end repeat others, and meet zeros in x. */
INLINE const pack *in_unit(const panel_job *p, int strip, int unit, int k)
{
    const int m = (int)p->r.matrix.rows;
    const int row = strip * STRIP_ROWS + lane_index() * PACK;
    const int column = MIN(unit * UNIT_COLUMNS + k, m - 1);
    return (const pack *)((const scalar *)p->r.matrix.data + (row < m ? row : 0) +
                          column * p->r.matrix.column_stride);
}

/* Adds a unit's product to `sums`, and stores its mirror's. Returns the lane's part of xᴴ A x. */
INLINE real multiply_unit(const panel_job *p, int strip, int unit, const pack entries[UNIT_COLUMNS],
                          pack x_rows, pack *sums)
{
    const int first = unit * UNIT_COLUMNS;
    const scalar *x = (const scalar *)p->x + first;
    pack x_columns[UNIT_COLUMNS / PACK];
    UNROLL
    for (int k = 0; k < UNIT_COLUMNS / PACK; k++)
        x_columns[k] = ((const pack *)x)[k];
    const int mine = lane_index() / (WARP / UNIT_COLUMNS);
    const scalar my_x = x[mine];

    scalar mirrored[UNIT_COLUMNS];
    UNROLL
    for (int k = 0; k < UNIT_COLUMNS; k++) {
        mirrored[k] = zero();
        UNROLL
        for (int i = 0; i < PACK; i++) {
            mirrored[k] = add_inner(mirrored[k], entries[k].at[i], x_rows.at[i]);
            sums->at[i] = add_product(sums->at[i], entries[k].at[i], x_columns[k / PACK].at[k % PACK]);
        }
    }
    const scalar total = sum_lines(whole_warp(), mirrored, UNIT_COLUMNS);
    if (lane_index() % (WARP / UNIT_COLUMNS) != 0)
        return 0;
    const bool has_mirror = unit < strip * DIAGONAL_UNITS;
    if (has_mirror)
        ((scalar *)p->column_sums.data)[first + mine + strip * (int)p->column_sums.column_stride] = total;
    return real_part(mul(conjugate(my_x), total)) * (has_mirror ? REAL(2) : REAL(1));
}

/* A warp's units, from `begin` to before `end`, which lie in the strips from `top` to `bottom`. */
typedef struct {
    int warp, begin, end, top, bottom;
    int kept_end;
    kept_unit *kept;
} share;

/* Starts to copy up to `kept` units of each warp to `memory`. */
INLINE share take_share(const panel_job *p, partition cut, int kept, kept_unit *memory)
{
    const int warp = (int)block_index() * block_warps() + warp_index();
    const int begin = warp * cut.run;
    const int end = MIN(begin + cut.run, cut.units);
    const share s = {warp,
                     begin,
                     end,
                     strip_of_unit(begin),
                     begin < end ? strip_of_unit(end - 1) : -1,
                     MIN(begin + kept, end),
                     memory + (ptrdiff_t)warp_index() * kept};
    int strip = s.top;
    for (int unit = begin; unit < s.kept_end; unit++) {
        strip += unit == first_unit(strip + 1);
        UNROLL
        for (int k = 0; k < UNIT_COLUMNS; k++)
            start_copy(&s.kept[unit - begin].columns[k][lane_index()],
                       in_unit(p, strip, unit - first_unit(strip), k), PACK_BYTES);
    }
    return s;
}

INLINE void read_unit(const panel_job *p, share s, int strip, int unit, pack entries[UNIT_COLUMNS])
{
    const int number = first_unit(strip) + unit;
    if (number < s.kept_end) {
        UNROLL
        for (int k = 0; k < UNIT_COLUMNS; k++)
            entries[k] = s.kept[number - s.begin].columns[k][lane_index()];
    } else {
        UNROLL
        for (int k = 0; k < UNIT_COLUMNS; k++)
            entries[k] = *in_unit(p, strip, unit, k);
    }
}

INLINE pack no_sums(void)
{
    pack sums;
    UNROLL
    for (int k = 0; k < PACK; k++)
        sums.at[k] = zero();
    return sums;
}

/* Sums go in runs of SHORT_RUN units, or the roundings of equal terms would add up. */
INLINE real multiply_share(const panel_job *p, share s, bool goes_back)
{
    enum { SHORT_RUN = 16 };
    real form = 0;
    UNROLL_BY(1)
    for (int i = s.top; i <= s.bottom; i++) {
        const int strip = goes_back ? s.top + s.bottom - i : i;
        const int begin = MAX(s.begin - first_unit(strip), 0);
        const int end = MIN(s.end, first_unit(strip + 1)) - first_unit(strip);
        const pack x_rows = ((const pack *)p->x)[strip * WARP + lane_index()];
        pack totals = no_sums();
        UNROLL_BY(1)
        for (int first = begin; first < end; first += SHORT_RUN) {
            pack sums = no_sums();
            real of_run = 0;
            UNROLL_BY(1)
            for (int k = first; k < MIN(first + SHORT_RUN, end); k++) {
                const int unit = goes_back ? begin + end - 1 - k : k;
                pack entries[UNIT_COLUMNS];
                read_unit(p, s, strip, unit, entries);
                of_run += multiply_unit(p, strip, unit, entries, x_rows, &sums);
            }
            form += of_run;
            UNROLL
            for (int k = 0; k < PACK; k++)
                totals.at[k] = add(totals.at[k], sums.at[k]);
        }
        ((pack *)row_sums_of(p, s.warp, strip))[lane_index()] = totals;
    }
    return form;
}

/* A row's partial sums are those of some warps of its own strip, and one from each strip below. The warps of
 * a block take them in turn. */
typedef struct {
    int row;
    const scalar *own, *below; /* this warp's first of each */
    int own_count, below_count;
} row_sources;

INLINE row_sources sources_of(const panel_job *p, partition cut, int row)
{
    const int strip = row / STRIP_ROWS;
    const int first_warp = first_unit(strip) / cut.run + warp_index();
    const int last_warp = (MIN(first_unit(strip + 1), cut.units) - 1) / cut.run;
    const int first_below = strip + 1 + warp_index();
    const row_sources s = {row, row_sums_of(p, first_warp, strip) + row % STRIP_ROWS,
                           (const scalar *)p->column_sums.data +
                               (row + first_below * (int)p->column_sums.column_stride),
                           last_warp + 1 - first_warp, cut.strips - first_below};
    return s;
}
