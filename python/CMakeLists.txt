# In a wheel, the package holds the extension, the library and its OpenBLAS. In a build folder, it is put
# together in python/orthon, and uses the library that the other programs use.

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.SABIModule)
execute_process(COMMAND ${Python_EXECUTABLE} -c "import jaxlib; print(jaxlib.__path__[0], end='')"
                OUTPUT_VARIABLE jaxlib COMMAND_ERROR_IS_FATAL ANY)
add_library(xla_header INTERFACE)
target_include_directories(xla_header SYSTEM INTERFACE ${jaxlib}/include)

Python_add_library(_native MODULE USE_SABI 3.11 WITH_SOABI arrays.c extension.c tuning.c xla.c)
target_link_libraries(_native PRIVATE orthon xla_header m)
target_compile_options(_native PRIVATE -Wall -Wextra)
set_target_properties(_native PROPERTIES LIBRARY_OUTPUT_DIRECTORY orthon INSTALL_RPATH "$ORIGIN")

if(SKBUILD)
    # dlopen looks here before the system's folders, so it finds the cuBLAS of NVIDIA's wheel.
    set_property(TARGET orthon APPEND PROPERTY INSTALL_RPATH "$ORIGIN/../nvidia/cu13/lib")
    install(TARGETS _native orthon LIBRARY DESTINATION orthon)
    if(ORTHON_OPENBLAS)
        install(PROGRAMS ${ORTHON_OPENBLAS} DESTINATION orthon)
        install(FILES ${ORTHON_OPENBLAS_LICENSE} DESTINATION orthon RENAME LICENSE.openblas)
    endif()
else()
    file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} orthon/*.py)
    foreach(source IN LISTS sources)
        configure_file(${source} ${source} COPYONLY)
    endforeach()

    add_library(empty_ffi MODULE bench/empty_ffi.c)
    target_link_libraries(empty_ffi PRIVATE xla_header)
    if(CMAKE_CUDA_COMPILER_LOADED)
        set_source_files_properties(bench/idle_kernel.c PROPERTIES LANGUAGE CUDA COMPILE_OPTIONS -Xcompiler=-fno-threadsafe-statics,-fno-exceptions)
        target_sources(empty_ffi PRIVATE bench/idle_kernel.c)
        target_compile_definitions(empty_ffi PRIVATE WITH_CUDA)
        target_link_libraries(empty_ffi PRIVATE CUDA::cudart_static)
    endif()
endif()
