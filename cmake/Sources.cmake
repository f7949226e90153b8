# The library's sources, and how each is compiled once per type and size class. The emulator's build in
# tests/ uses the same lists.

add_library(orthon_options INTERFACE)
target_include_directories(orthon_options INTERFACE ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
target_compile_definitions(orthon_options INTERFACE $<$<COMPILE_LANGUAGE:C>:_GNU_SOURCE>)
target_compile_options(orthon_options INTERFACE
    "$<$<COMPILE_LANGUAGE:C>:-Wall;-Wextra;-Wshadow;-Wvla;-Wdouble-promotion;-fno-math-errno>")

# The size classes of the route `lanes` are widths of vector. src/cpu/lanes_route.c checks the same features.
set(ORTHON_VECTOR_BITS 128)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
    list(APPEND ORTHON_VECTOR_BITS 256 512)
endif()
set(flags_256 -mavx2 -mfma)
set(flags_512 ${flags_256} -mavx512f -mavx512dq -mprefer-vector-width=512)
foreach(bits IN LISTS ORTHON_VECTOR_BITS)
    add_library(orthon_vectors_${bits} INTERFACE)
    target_compile_options(orthon_vectors_${bits} INTERFACE -DIN_LANES -fno-strict-aliasing ${flags_${bits}})
endforeach()

# Adds the sources to `target` once per type, with `platform` as the folder of platform.h. With CLASSES, also
# once per size class. TYPES limits the types. OPTIONS are libraries whose settings apply.
function(orthon_add_typed target name platform)
    cmake_parse_arguments(PARSE_ARGV 3 arg "" "" "SOURCES;CLASSES;TYPES;OPTIONS")
    if(NOT DEFINED arg_CLASSES)
        set(arg_CLASSES any)
    endif()
    if(NOT DEFINED arg_TYPES)
        set(arg_TYPES 0 1 2 3)
    endif()
    # A stage that lacks complex128 serves it in another type.
    set(sanitized ${ORTHON_SANITIZED_TYPES})
    if(3 IN_LIST sanitized AND NOT 3 IN_LIST arg_TYPES)
        set(sanitized ${arg_TYPES})
    endif()
    foreach(class IN LISTS arg_CLASSES)
        foreach(type IN LISTS arg_TYPES)
            if(target STREQUAL orthon_sanitized AND NOT type IN_LIST sanitized)
                set(plain_build orthon_emulated)
                if(NOT TARGET ${plain_build}_${name}_${class}_${type})
                    set(plain_build orthon)
                endif()
                target_sources(${target} PRIVATE $<TARGET_OBJECTS:${plain_build}_${name}_${class}_${type}>)
                continue()
            endif()
            set(objects ${target}_${name}_${class}_${type})
            add_library(${objects} OBJECT ${arg_SOURCES})
            target_include_directories(${objects} PRIVATE ${platform})
            target_compile_definitions(${objects} PRIVATE TYPE=${type} SIZE_CLASS=${class})
            target_link_libraries(${objects} PRIVATE orthon_options orthon_lapack ${arg_OPTIONS})
            target_sources(${target} PRIVATE $<TARGET_OBJECTS:${objects}>)
        endforeach()
    endforeach()
endfunction()

function(orthon_sources variable)
    list(TRANSFORM ARGN PREPEND ${PROJECT_SOURCE_DIR}/src/)
    set(${variable} ${ARGN} PARENT_SCOPE)
endfunction()

# Gives a test build the library's own objects of those names, so that they are not compiled again.
function(orthon_share_objects target names)
    get_target_property(objects orthon SOURCES)
    list(FILTER objects INCLUDE REGEX "TARGET_OBJECTS:orthon_${names}_")
    target_sources(${target} PRIVATE ${objects})
endfunction()

function(orthon_add_cpu_sources target)
    orthon_sources(plain
        core/api.c core/overlap.c core/pool.c core/preference.c core/problem.c core/quota.c core/route.c core/status.c core/validate.c
        core/view.c core/workspace.c cpu/blas.c cpu/cores_route.c cpu/crew.c cpu/lanes_route.c cpu/lapack_route.c
        cpu/width.c core/functions.c core/partial.c core/signature.c composed/composer.c composed/least_squares.c composed/recipes.c
        composed/route.c composed/steps.c)
    orthon_sources(typed cpu/lapack_eigh.c cpu/lapack_jacobi.c cpu/lapack_qr.c cpu/lapack_svd.c
        cpu/cores/bidiagonalize.c cpu/cores/eigh.c cpu/cores/factor.c cpu/cores/qr.c cpu/cores/reflectors.c
        cpu/cores/chase.c cpu/cores/svd.c cpu/cores/to_band.c cpu/cores/transfer.c cpu/cores/tridiagonalize.c
        cpu/cores/by_rows.c cpu/cores/chased.c cpu/cores/through_band.c)
    list(APPEND typed ${PROJECT_SOURCE_DIR}/src/cpu/systems/entries.c ${PROJECT_SOURCE_DIR}/src/cpu/systems/lapack.c)
    orthon_sources(real cpu/cores/bisect.c cpu/cores/combine.c cpu/cores/divide.c cpu/cores/merge.c)
    orthon_sources(choosing core/choice.c core/rounds.c core/settings.c tuning/source.c tuning/table.c
        tuning/text.c tuning/trial.c tuning/tune.c)
    target_sources(${target} PRIVATE ${plain} ${choosing})
    target_link_libraries(${target} PRIVATE $<BUILD_INTERFACE:orthon_options> $<BUILD_INTERFACE:orthon_lapack>
                                            Threads::Threads m ${ARGN})
    if(target STREQUAL orthon_emulated)
        orthon_share_objects(${target} "(cpu|lanes)")
        return()
    endif()
    orthon_add_typed(${target} cpu ${PROJECT_SOURCE_DIR}/src/cpu SOURCES ${typed} OPTIONS ${ARGN})
    orthon_add_typed(${target} cpu_real ${PROJECT_SOURCE_DIR}/src/cpu TYPES 0 1 SOURCES ${real} OPTIONS ${ARGN})
    orthon_sources(lanes cpu/lanes/eigh.c cpu/lanes/qr.c cpu/lanes/svd.c cpu/kernels/columns.c cpu/kernels/product.c
        cpu/kernels/bulges.c cpu/kernels/rows.c cpu/kernels/staggered.c)
    list(APPEND lanes ${PROJECT_SOURCE_DIR}/src/cpu/systems/lanes.c ${PROJECT_SOURCE_DIR}/src/cpu/systems/rows.c)
    orthon_sources(real_lanes cpu/kernels/leaves.c cpu/kernels/matrices.c cpu/kernels/poles.c cpu/kernels/roots.c
        cpu/kernels/sturm.c)
    # This one is scalar code for the compiler to vectorize.
    set_source_files_properties(${PROJECT_SOURCE_DIR}/src/cpu/kernels/roots.c PROPERTIES
                                COMPILE_OPTIONS "-UIN_LANES;-fstrict-aliasing;-fno-trapping-math")
    foreach(bits IN LISTS ORTHON_VECTOR_BITS)
        if(target STREQUAL orthon_sanitized AND NOT bits EQUAL host_vector_bits)
            orthon_share_objects(${target} "lanes(_real)?_${bits}")
            continue()
        endif()
        orthon_add_typed(${target} lanes ${PROJECT_SOURCE_DIR}/src/cpu SOURCES ${lanes} CLASSES ${bits}
                         OPTIONS orthon_vectors_${bits} ${ARGN})
        orthon_add_typed(${target} lanes_real ${PROJECT_SOURCE_DIR}/src/cpu TYPES 0 1 SOURCES ${real_lanes} CLASSES ${bits}
                         OPTIONS orthon_vectors_${bits} ${ARGN})
    endforeach()
endfunction()

function(orthon_add_gpu_sources target platform language)
    orthon_sources(routes
        gpu/routes/blocked.c gpu/routes/cyclic.c gpu/routes/divide.c gpu/routes/golub_kahan.c gpu/routes/gram.c gpu/routes/householder.c
        gpu/routes/packed.c gpu/routes/ql.c gpu/routes/qr_first.c gpu/routes/thread.c gpu/routes/through_host.c gpu/routes/tridiag.c
        gpu/drivers/apply_reflectors.c gpu/drivers/blocked_qr.c gpu/drivers/divide_and_conquer.c gpu/drivers/gemm.c
        gpu/drivers/chunks.c gpu/drivers/reduction.c gpu/drivers/resident_plan.c gpu/drivers/through_band.c gpu/drivers/tridiagonalize.c)
    orthon_sources(jacobi gpu/kernels/jacobi_blocked.c gpu/kernels/jacobi_verdict.c gpu/kernels/jacobi_whole.c)
    set_source_files_properties(${jacobi} PROPERTIES LANGUAGE ${language})
    target_sources(${target} PRIVATE ${PROJECT_SOURCE_DIR}/src/gpu/routes/jacobi.c)
    orthon_add_typed(${target} jacobi ${platform} SOURCES ${jacobi} OPTIONS ${ARGN})
    orthon_sources(chase gpu/kernels/chase_bulges.c gpu/kernels/reflect_chased.c)
    set_source_files_properties(${chase} PROPERTIES LANGUAGE ${language})
    target_sources(${target} PRIVATE ${PROJECT_SOURCE_DIR}/src/gpu/drivers/chase.c)
    orthon_add_typed(${target} chase ${platform} SOURCES ${chase} CLASSES 32 OPTIONS ${ARGN})
    orthon_add_typed(${target} chase ${platform} SOURCES ${chase} CLASSES 64 TYPES 0 1 2 OPTIONS ${ARGN})
    orthon_sources(band_route gpu/routes/band.c gpu/drivers/beside_chase.c gpu/drivers/dense_to_band.c)
    orthon_sources(to_band gpu/kernels/band_product.c gpu/kernels/band_update.c)
    set_source_files_properties(${to_band} PROPERTIES LANGUAGE ${language})
    target_sources(${target} PRIVATE ${band_route})
    orthon_add_typed(${target} to_band ${platform} SOURCES ${to_band} CLASSES 32 OPTIONS ${ARGN})
    orthon_add_typed(${target} to_band ${platform} SOURCES ${to_band} CLASSES 64 TYPES 0 1 2 OPTIONS ${ARGN})
    orthon_sources(svd_routes gpu/routes/bidiag.c gpu/drivers/bidiagonalize.c gpu/drivers/part.c)
    orthon_sources(svd_typed gpu/kernels/bidiagonal_panel.c gpu/kernels/load_square.c gpu/kernels/packed_svd.c)
    orthon_sources(svd_real gpu/kernels/merge_bidiagonal.c gpu/kernels/solve_bidiagonal_leaves.c)
    orthon_sources(svd_resident gpu/kernels/resident_bidiagonal.c)
    set_source_files_properties(${svd_typed} ${svd_real} ${svd_resident} PROPERTIES LANGUAGE ${language})
    target_sources(${target} PRIVATE ${svd_routes})
    orthon_add_typed(${target} svd ${platform} SOURCES ${svd_typed} OPTIONS ${ARGN})
    orthon_add_typed(${target} svd_band ${platform} SOURCES ${svd_real} TYPES 0 1 OPTIONS ${ARGN})
    orthon_add_typed(${target} svd_resident ${platform} SOURCES ${svd_resident} CLASSES 0 1 2 3 4 5 OPTIONS ${ARGN})
    orthon_sources(typed
        gpu/kernels/cyclic_qr.c gpu/kernels/factor_in_teams.c
        gpu/kernels/copy_view.c gpu/kernels/factor_slabs.c gpu/kernels/load_triangle.c gpu/kernels/multiply_right.c
        gpu/kernels/packed_columns.c gpu/kernels/packed_eigh.c gpu/kernels/panel_factors.c gpu/kernels/panel_gram.c gpu/kernels/qr_passes.c gpu/kernels/reflect_columns.c
        gpu/kernels/narrow_qr.c gpu/kernels/skinny_qr.c gpu/kernels/store_vectors.c gpu/kernels/tridiagonal_panel.c)
    orthon_sources(real gpu/kernels/merge_halves.c gpu/kernels/multisect.c gpu/kernels/solve_leaves.c)
    orthon_sources(single gpu/kernels/convert.c gpu/kernels/split_product.c)
    orthon_sources(sums gpu/kernels/sum_parts.c)
    orthon_sources(resident gpu/kernels/resident_tridiagonal.c)
    orthon_sources(tiny gpu/kernels/thread_eigh.c gpu/kernels/thread_qr.c gpu/kernels/thread_svd.c)
    orthon_sources(classed gpu/kernels/register_qr.c gpu/kernels/small_eigh.c gpu/kernels/small_svd.c)
    set_source_files_properties(${tiny} ${classed} PROPERTIES COMPILE_DEFINITIONS IS_GATED=0)
    orthon_sources(system_routes gpu/routes/panels.c gpu/routes/small_systems.c gpu/drivers/cholesky.c gpu/drivers/lu.c
        gpu/drivers/sweeps.c)
    orthon_sources(systems gpu/kernels/entries.c gpu/kernels/relay_cholesky.c gpu/kernels/relay_lu.c gpu/kernels/relay_sweep.c
        gpu/kernels/settle_rows.c gpu/kernels/shared_system.c gpu/kernels/substitute.c
        gpu/kernels/system_passes.c gpu/kernels/team_system.c gpu/kernels/thread_system.c)
    list(APPEND routes ${system_routes})
    list(APPEND typed ${systems})
    set_source_files_properties(${typed} ${tiny} ${classed} ${real} ${single} ${sums} ${resident} PROPERTIES LANGUAGE ${language})
    orthon_sources(hybrid hybrid/feeder.c hybrid/mirror.c hybrid/routes.c hybrid/sharing.c hybrid/transfer.c)
    target_sources(${target} PRIVATE ${routes} ${hybrid})
    target_compile_definitions(${target} PRIVATE HAS_GPU=1)
    orthon_add_typed(${target} gpu ${platform} SOURCES ${typed} OPTIONS ${ARGN})
    orthon_add_typed(${target} gpu ${platform} SOURCES ${tiny} CLASSES 2 3 4 OPTIONS ${ARGN})
    orthon_add_typed(${target} gpu ${platform} SOURCES ${classed} CLASSES 8 16 32 OPTIONS ${ARGN})
    orthon_add_typed(${target} band ${platform} SOURCES ${real} TYPES 0 1 OPTIONS ${ARGN})
    orthon_add_typed(${target} split ${platform} SOURCES ${single} TYPES 0 2 OPTIONS ${ARGN})
    orthon_add_typed(${target} sums ${platform} SOURCES ${sums} TYPES 0 1 OPTIONS ${ARGN})
    orthon_add_typed(${target} resident ${platform} SOURCES ${resident} CLASSES 0 1 2 3 4 5 6 OPTIONS ${ARGN})
endfunction()
