add_executable(orthon-bench contender.c cpu_peers.c main.c)
target_link_libraries(orthon-bench PRIVATE orthon_real)

if(CMAKE_CUDA_COMPILER_LOADED)
    set(vendor CUDA::cusolver CUDA::cublas)
    orthon_add_typed(orthon-bench vendor "${PROJECT_SOURCE_DIR}/src/cpu;${PROJECT_SOURCE_DIR}/tests"
                     SOURCES gpu_peers.c vendor.c OPTIONS CUDA::toolkit)
    target_link_libraries(orthon-bench PRIVATE ${vendor})
    target_compile_definitions(orthon-bench PRIVATE WITH_CUDA)
endif()
