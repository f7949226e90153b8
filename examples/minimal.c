#include <orthon.h>
#include <stdio.h>

int main(void)
{
    float a[2][2] = {{2, 1}, {1, 2}};
    float w[2];
    float v[2][2];
    const orthon_view matrix = orthon_row_major(a, ORTHON_FLOAT32, ORTHON_HOST, 1, 2, 2);
    const orthon_view values = orthon_row_major(w, ORTHON_FLOAT32, ORTHON_HOST, 1, 2, 1);
    const orthon_view vectors = orthon_row_major(v, ORTHON_FLOAT32, ORTHON_HOST, 1, 2, 2);
    if (orthon_eigh(NULL, &matrix, ORTHON_LOWER, &values, &vectors, NULL) != ORTHON_OK) {
        fprintf(stderr, "%s\n", orthon_message());
        return 1;
    }
    printf("%g %g\n", (double)w[0], (double)w[1]);
    return 0;
}
