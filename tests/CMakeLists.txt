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
add_program(test-bad-input real unit/bad_input.c)
add_program(test-bad-input-sanitized sanitized unit/bad_input.c)
add_program(test-emulated-gpu sanitized unit/emulated_gpu.c)
add_program(test-threads real unit/threads.c)

function(add_check name)
    add_test(NAME ${name} COMMAND ${ARGN})
    set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77 ENVIRONMENT ASAN_OPTIONS=allocator_may_return_null=1)
endfunction()

foreach(program bad-input bad-input-sanitized emulated-gpu threads)
    add_check(${program} test-${program})
endforeach()
foreach(type f32 f64 c64 c128)
    add_check(host-${type} conformance --type ${type} families)
    add_check(host-data-${type} conformance --type ${type} data)
    add_check(gpu-${type} conformance --gpu --type ${type} --all-layouts --rounds 3 families)
    add_check(gpu-data-${type} conformance --gpu --type ${type} data)
    add_check(emulated-${type} conformance-emulated --gpu --type ${type} families)
    add_check(emulated-data-${type} conformance-emulated --gpu --type ${type} --max-size 51 data)
    add_check(sanitized-${type} conformance-sanitized --gpu --type ${type} --sample 5 families)
endforeach()
add_check(emulated-large-batches conformance-emulated --gpu --route householder --type f32 --rounds 10 --sample 2 families)
add_check(host-layouts conformance --all-layouts --sample 9 families)
add_check(emulated-layouts conformance-emulated --gpu --all-layouts --sample 9 families)
add_check(sanitized-host conformance-sanitized --sample 5 families)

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
