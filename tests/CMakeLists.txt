add_library(orthon_support STATIC
    support/arguments.c support/array.c support/call.c support/check.c support/families.c support/gate.c
    support/matrix.c)
target_include_directories(orthon_support PUBLIC .)
target_link_libraries(orthon_support PUBLIC orthon_options orthon_lapack Threads::Threads m)
orthon_add_typed(orthon_support lapack "${PROJECT_SOURCE_DIR}/src/cpu;${CMAKE_CURRENT_SOURCE_DIR}"
                 SOURCES support/lapack_loop.c)

# Test programs are linked to one of three builds: the library itself, its source over the emulator, and that
# again under the sanitizers. Each comes with a way to get device memory.
add_library(orthon_real INTERFACE)
target_link_libraries(orthon_real INTERFACE orthon_support orthon)
if(CMAKE_CUDA_COMPILER_LOADED)
    target_sources(orthon_real INTERFACE support/device_cuda.c)
    target_link_libraries(orthon_real INTERFACE CUDA::cudart_static)
else()
    target_sources(orthon_real INTERFACE support/device_absent.c)
endif()

function(add_emulated_build name)
    add_library(${name}_options INTERFACE)
    target_compile_options(${name}_options INTERFACE -g -fno-strict-aliasing ${ARGN})
    target_link_options(${name}_options INTERFACE ${ARGN})
    add_library(${name} STATIC emulator/fibers.c emulator/runtime.c)
    orthon_add_cpu_sources(${name} ${name}_options)
    orthon_add_gpu_sources(${name} ${CMAKE_CURRENT_SOURCE_DIR}/emulator C ${name}_options)
    target_compile_definitions(${name} PRIVATE CHUNK_BYTES=16384)
    target_sources(${name} INTERFACE emulator/device.c)
    target_link_libraries(${name} INTERFACE orthon_support ${name}_options)
endfunction()

add_emulated_build(orthon_emulated -O2)
add_emulated_build(orthon_sanitized -O1 -fsanitize=address,undefined -fno-sanitize-recover=all)

function(add_program name build)
    add_executable(${name} ${ARGN})
    target_link_libraries(${name} PRIVATE orthon_support orthon_${build})
endfunction()

set(conformance conformance/data_files.c conformance/main.c conformance/suites.c conformance/trial.c)
add_program(conformance real ${conformance})
add_program(conformance-emulated emulated ${conformance})
add_program(conformance-sanitized sanitized ${conformance})
