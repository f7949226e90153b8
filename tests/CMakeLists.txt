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
    target_link_libraries(orthon_real INTERFACE CUDA::cudart_static CUDA::cublas)
else()
    target_sources(orthon_real INTERFACE support/device_absent.c)
endif()

function(add_emulated_build name)
    add_library(${name}_options INTERFACE)
    target_compile_options(${name}_options INTERFACE -g1 -fno-strict-aliasing ${ARGN})
    target_link_options(${name}_options INTERFACE ${ARGN})
    add_library(${name} STATIC emulator/fibers.c emulator/halves.c emulator/messages.c emulator/products.c emulator/runtime.c)
    orthon_add_cpu_sources(${name} ${name}_options)
    orthon_add_gpu_sources(${name} ${CMAKE_CURRENT_SOURCE_DIR}/emulator C ${name}_options)
    target_compile_definitions(${name} PRIVATE CHUNK_BYTES=16384 PANEL_MICROSECONDS=0 TWO_STAGE_BYTES=8192)
    target_sources(${name} INTERFACE emulator/device.c)
    target_link_libraries(${name} INTERFACE orthon_support ${name}_options)
endfunction()

# Only the width of vector that this machine runs is worth sanitizing.
cmake_host_system_information(RESULT is_x86 QUERY HAS_SSE2)
set(host_vector_bits 128)
if(is_x86 AND EXISTS /proc/cpuinfo)
    file(STRINGS /proc/cpuinfo features REGEX "^flags" LIMIT_COUNT 1)
    if(features MATCHES " avx512dq")
        set(host_vector_bits 512)
    elseif(features MATCHES " avx2")
        set(host_vector_bits 256)
    endif()
endif()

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
add_program(test-bad-input real unit/bad_input.c)
add_program(test-bad-input-sanitized sanitized unit/bad_input.c)
add_program(test-emulated-gpu sanitized unit/emulated_gpu.c)
add_program(test-resident-teams emulated unit/resident_teams.c)
add_program(test-split-product-emulated emulated unit/split_product.c)
add_program(test-relative real unit/relative.c)
add_program(test-relative-emulated emulated unit/relative.c)
add_program(test-threads real unit/threads.c ../src/core/quota.c)
add_program(test-quota sanitized unit/quota.c)
add_program(test-large real unit/large.c unit/many_cores.c)
add_program(test-large-sanitized sanitized unit/large.c unit/many_cores.c)

# .ci/cpu builds and runs this.
orthon_sources(threaded core/pool.c core/quota.c core/status.c core/workspace.c cpu/crew.c)
add_executable(test-races EXCLUDE_FROM_ALL unit/races.c support/check.c ${threaded})
target_include_directories(test-races PRIVATE .)
target_compile_options(test-races PRIVATE -O1 -g -fsanitize=thread -ffunction-sections)
target_link_libraries(test-races PRIVATE orthon_options Threads::Threads m -fsanitize=thread -Wl,--gc-sections)

# Tests run side by side, where OpenBLAS's threads would spin on each other's cores and take five times as long.
function(add_check name)
    add_test(NAME ${name} COMMAND ${ARGN})
    set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77 ENVIRONMENT
                         "ASAN_OPTIONS=allocator_may_return_null=1;OPENBLAS_NUM_THREADS=1;OPENBLAS_THREAD_TIMEOUT=4")
endfunction()

foreach(program bad-input bad-input-sanitized emulated-gpu resident-teams split-product-emulated threads)
    add_check(${program} test-${program})
endforeach()
if(CMAKE_CUDA_COMPILER_LOADED) # The library hides the kernel, so this program has its own copy.
    add_program(test-split-product real unit/split_product.c ../src/core/status.c ../src/gpu/cuda/runtime.c
                $<TARGET_OBJECTS:orthon_split_any_0> $<TARGET_OBJECTS:orthon_split_any_2>)
    add_check(split-product test-split-product 1500)
endif()

# The emulator would take too long over every shape on the routes for large matrices.
set(small_routes thread,ql,golub_kahan,divide,householder)
set(large_routes packed,tridiag,blocked,gram)
foreach(type f32 f64 c64 c128)
    add_check(host-${type} conformance --type ${type} families)
    add_check(host-data-${type} conformance --type ${type} data)
    add_check(gpu-${type} conformance --gpu --type ${type} --all-layouts --rounds 3 families)
    add_check(gpu-data-${type} conformance --gpu --type ${type} data)
    add_check(gpu-large-${type} conformance --gpu --route ${large_routes} --type ${type} --size 700 families)
    add_check(gpu-tall-${type} conformance --gpu --route ${large_routes} --type ${type} --size 5000 --columns 300 families)
    add_check(emulated-${type} conformance-emulated --gpu --route ${small_routes} --type ${type} families)
    add_check(emulated-data-${type} conformance-emulated --gpu --route ${small_routes},packed --type ${type} --max-size 41 data)
    add_check(emulated-large-${type} conformance-emulated --gpu --route ${large_routes},lapack --type ${type} --max-size 35 --sample 8
              --from 2 families)
    add_check(emulated-35-${type} conformance-emulated --gpu --route packed,tridiag,blocked --type ${type} --size 35 --sample 2 families)
    add_check(emulated-140-${type} conformance-emulated --gpu --route tridiag --type ${type} --size 140 --sample 20 families)
endforeach()
foreach(type f32 c128)
    add_check(sanitized-${type} conformance-sanitized --gpu --route ${small_routes} --type ${type} --sample 5 families)
    add_check(sanitized-host-${type} conformance-sanitized --type ${type} --sample 5 families)
endforeach()

# One matrix each, of a shape that reaches a part of the routes for large ones.
function(add_large_check name build route type rows columns family)
    add_check(${build}-${name} conformance-${build} --gpu --route ${route} --type ${type} --size ${rows} --columns ${columns}
              --family ${family} ${ARGN} families)
endfunction()
add_large_check(split-qr emulated blocked f32 200 330 "equal values and tiny ones")
add_large_check(split-eigh emulated tridiag c64 260 260 "geometric spectrum")
add_large_check(equal-reflectors emulated tridiag f64 260 260 equicorrelated)
add_large_check(tree emulated blocked c128 531 140 "low rank")
add_large_check(tall-trees sanitized blocked c128 2501 5 "graded columns" --rounds 2)
add_large_check(panels sanitized tridiag c128 131 131 "low rank")
add_large_check(packed-chunks sanitized packed c128 53 53 "glued Wilkinson")
add_large_check(eigh-layouts sanitized packed,tridiag f32 35 35 "low rank" --all-layouts)
add_large_check(svd-layouts sanitized gram,blocked f32 19 41 "low rank" --all-layouts)
add_check(emulated-large-batches conformance-emulated --gpu --route householder --type f32 --rounds 10 --sample 2 families)
foreach(bits 128 256)
    add_check(lanes-${bits} ${CMAKE_COMMAND} -E env ORTHON_VECTOR_BITS=${bits} $<TARGET_FILE:conformance> --route lanes families)
    add_check(cores-${bits} ${CMAKE_COMMAND} -E env ORTHON_VECTOR_BITS=${bits} $<TARGET_FILE:conformance> --route cores --sample 7 families)
    add_check(large-${bits} ${CMAKE_COMMAND} -E env ORTHON_VECTOR_BITS=${bits} $<TARGET_FILE:test-large> few)
endforeach()
add_check(relative test-relative host 50)
add_check(quota test-quota)
add_check(large test-large)
add_check(large-sanitized test-large-sanitized few)
add_check(host-layouts conformance --all-layouts --sample 9 families)
add_check(emulated-layouts conformance-emulated --gpu --route ${small_routes},lapack --all-layouts --max-size 70 --sample 9 families)

# The conformance program must notice each kind of damage, and say what it is.
foreach(damage "value;the residual is" "vector;the orthogonality is" "nan;is -?nan eps" "sign;breaks the sign rule"
               "guard;guard band is damaged")
    list(POP_FRONT damage kind)
    add_check(spoiled-${kind} conformance --spoil ${kind} --type f64 --max-size 5 families)
    set_tests_properties(spoiled-${kind} PROPERTIES PASS_REGULAR_EXPRESSION "FAILED[^\n]*${damage}")
endforeach()

add_check(demo orthon-demo)
add_check(bench orthon-bench svd c64 20 9 5)
add_check(bench-stages orthon-bench --stages qr_r f32 20 9 5)
set_tests_properties(bench bench-stages PROPERTIES PASS_REGULAR_EXPRESSION "\t20\t9\t5\t[a-z]+\t[0-9.]+\t")
add_check(installed ${CMAKE_COMMAND} -DBUILD=${PROJECT_BINARY_DIR} -DEXAMPLE=${PROJECT_SOURCE_DIR}/examples/minimal.c
          -DCC=${CMAKE_C_COMPILER} -P ${CMAKE_CURRENT_SOURCE_DIR}/installed/check.cmake)
if(ORTHON_PYTHON)
    find_package(Python REQUIRED COMPONENTS Interpreter)
    add_test(NAME python COMMAND ${Python_EXECUTABLE} -m pytest -q WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
    set_tests_properties(python PROPERTIES ENVIRONMENT PYTHONPATH=${PROJECT_BINARY_DIR}/python)
endif()
