/* For tables of the classes of a kernel that holds a matrix in registers. A class is one constant, with two
 * decimal digits for each of its numbers. */
#pragma once

#define TILE(rows, columns, lanes, warps) ((((rows)*100 + (columns)) * 100 + (lanes)) * 100 + (warps))
#define BY_ELEMENT(of_4, of_8, of_16) (sizeof(scalar) == 4 ? (of_4) : sizeof(scalar) == 8 ? (of_8) : (of_16))
