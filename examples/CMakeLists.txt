add_executable(orthon-demo demo.c)
target_link_libraries(orthon-demo PRIVATE orthon orthon_options m)
if(CMAKE_CUDA_COMPILER_LOADED)
    target_compile_definitions(orthon-demo PRIVATE WITH_CUDA)
    target_link_libraries(orthon-demo PRIVATE CUDA::cudart_static)
endif()

# Builds an example, and tests that its output is what its data must give.
function(add_example name output)
    add_executable(${name} ${name}.c)
    target_link_libraries(${name} PRIVATE orthon orthon_options m)
    add_test(NAME ${name} COMMAND ${name})
    set_tests_properties(${name} PROPERTIES PASS_REGULAR_EXPRESSION "${output}")
endfunction()

add_example(principal_components "90.0% along \\(0.60, 0.80, -?0.00\\)\n.*10.0% along \\(-?0.00, -?0.00, 1.00\\)\n.* 0.0%")
add_example(point_cloud_normals "2000 normals, all within [01]\\.[0-9]+ degrees")
