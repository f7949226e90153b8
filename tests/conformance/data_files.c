#include "data_files.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "support/check.h"

typedef struct {
    const char *path;
    FILE *file;
    char line[1024];
} reader;

/* Reads `count` numbers from the next line that is neither blank nor a comment. */
static void read_numbers(reader *r, double *numbers, int count)
{
    do {
        if (!fgets(r->line, sizeof r->line, r->file))
            give_up("%s ends too early", r->path);
    } while (strchr("%\r\n", r->line[strspn(r->line, " \t")]));
    char *at = r->line;
    for (int i = 0; i < count; i++) {
        char *end = nullptr;
        numbers[i] = strtod(at, &end);
        if (end == at || !strchr(" \t\r\n", *end))
            give_up("%s has a line that is not %d numbers: %s", r->path, count, r->line);
        at = end;
    }
}

/* n, then n rows of index, diagonal and off-diagonal entry. Files named B_* are upper bidiagonal. */
static data_matrix read_band(reader *r)
{
    double row[3];
    read_numbers(r, row, 1);
    const int64_t n = (int64_t)row[0];
    const data_matrix data = {matrix_new(n, n), !strstr(r->path, "/B_"), false};
    for (int64_t i = 0; i < n; i++) {
        read_numbers(r, row, 3);
        AT(data.a, i, i) = row[1];
        if (i + 1 < n) {
            AT(data.a, i, i + 1) = row[2];
            AT(data.a, i + 1, i) = data.is_hermitian ? row[2] : 0;
        }
    }
    return data;
}

static data_matrix read_matrix_market(reader *r)
{
    if (!fgets(r->line, sizeof r->line, r->file) || !strstr(r->line, "matrix coordinate"))
        give_up("%s is not a Matrix Market coordinate file", r->path);
    const bool is_symmetric = strstr(r->line, " symmetric");
    const bool is_complex = strstr(r->line, "complex");
    const int fields = is_complex ? 4 : strstr(r->line, "pattern") ? 2 : 3;
    if (!is_symmetric && !strstr(r->line, "general"))
        give_up("%s is neither symmetric nor general", r->path);

    double sizes[3];
    read_numbers(r, sizes, 3);
    const matrix a = matrix_new((int64_t)sizes[0], (int64_t)sizes[1]);
    for (int64_t entry = 0; entry < (int64_t)sizes[2]; entry++) {
        double numbers[4] = {0, 0, 1, 0};
        read_numbers(r, numbers, fields);
        const int64_t i = (int64_t)numbers[0] - 1;
        const int64_t j = (int64_t)numbers[1] - 1;
        if (i < 0 || i >= a.rows || j < 0 || j >= a.columns || (is_symmetric && a.rows != a.columns))
            give_up("%s has an entry outside the matrix: %s", r->path, r->line);
        AT(a, i, j) = numbers[2] + numbers[3] * (double complex)I;
        if (is_symmetric)
            AT(a, j, i) = AT(a, i, j);
    }
    return (data_matrix){a, is_symmetric && !is_complex, is_complex};
}

data_matrix read_data_file(const char *path)
{
    FILE *file = fopen(path, "r");
    if (!file)
        give_up("cannot open %s", path);
    reader r = {.path = path, .file = file};
    const data_matrix data = strstr(path, ".mtx") ? read_matrix_market(&r) : read_band(&r);
    fclose(file);
    return data;
}
