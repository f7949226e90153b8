add_executable(orthon-bench contender.c cpu_peers.c factorizations.c main.c)
target_link_libraries(orthon-bench PRIVATE orthon_real)

if(CMAKE_CUDA_COMPILER_LOADED)
    set_source_files_properties(empty_launch.c PROPERTIES LANGUAGE CUDA)
    add_library(orthon_empty_launch OBJECT empty_launch.c)
    target_include_directories(orthon_empty_launch PRIVATE ${PROJECT_SOURCE_DIR}/src/gpu/cuda)
    target_link_libraries(orthon_empty_launch PRIVATE orthon_options)
    orthon_add_typed(orthon-bench vendor "${PROJECT_SOURCE_DIR}/src/cpu;${PROJECT_SOURCE_DIR}/tests"
                     SOURCES gpu_peers.c vendor.c OPTIONS CUDA::toolkit)
    target_link_libraries(orthon-bench PRIVATE orthon_empty_launch CUDA::cusolver CUDA::cublas)
    target_compile_definitions(orthon-bench PRIVATE WITH_CUDA)

    add_executable(bench-chase chase.c)
    target_link_libraries(bench-chase PRIVATE orthon_real orthon_chase_stage)
endif()
