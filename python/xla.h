/* Handlers for XLA's foreign function interface, through which JAX calls the library.
 *
 * The one argument is A. The results are those of the left factor, the values and the right factor that the
 * operation has. All are row-major. The attributes are `operation` (int32), `route` (a string, empty for
 * none) and `upper` (bool). */
#pragma once

#include <xla/ffi/api/c_api.h>

XLA_FFI_Handler xla_on_host, xla_on_cuda;
