# The target orthon_lapack. By default it is a copy of the OpenBLAS in the Python package scipy-openblas64,
# under a name of our own, so that no other library in a process shares it, or its thread count.

add_library(orthon_lapack INTERFACE)
if(ORTHON_SYSTEM_LAPACK)
    find_package(LAPACK REQUIRED)
    target_link_libraries(orthon_lapack INTERFACE LAPACK::LAPACK)
    target_compile_definitions(orthon_lapack INTERFACE ORTHON_SYSTEM_LAPACK)
    return()
endif()

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter)
execute_process(
    COMMAND ${Python_EXECUTABLE} -c
            "from importlib.metadata import files; print(*(f.locate() for f in files('scipy-openblas64')), sep=';', end='')"
    OUTPUT_VARIABLE package_files RESULT_VARIABLE missing ERROR_QUIET)
get_filename_component(python_programs ${Python_EXECUTABLE} DIRECTORY)
find_program(ORTHON_PATCHELF patchelf HINTS ${python_programs})
if(missing OR NOT ORTHON_PATCHELF)
    message(FATAL_ERROR "The private OpenBLAS needs `${Python_EXECUTABLE} -m pip install scipy-openblas64 "
                        "patchelf`. For the system's LAPACK, set -DORTHON_SYSTEM_LAPACK=ON.")
endif()
set(openblas ${package_files})
list(FILTER openblas INCLUDE REGEX "libscipy_openblas64_\\.so$")
set(ORTHON_OPENBLAS_LICENSE ${package_files})
list(FILTER ORTHON_OPENBLAS_LICENSE INCLUDE REGEX "LICENSE\\.txt$")

set(runtime ${package_files}) # Fortran's, which has names of its own already
list(FILTER runtime INCLUDE REGEX "lib(gfortran|quadmath)[^/]*$")

set(copy ${PROJECT_BINARY_DIR}/liborthon_openblas.so)
if(${openblas} IS_NEWER_THAN ${copy})
    execute_process(COMMAND ${ORTHON_PATCHELF} --set-soname liborthon_openblas.so --output ${copy} ${openblas}
                    COMMAND_ERROR_IS_FATAL ANY)
endif()
file(COPY ${runtime} DESTINATION ${PROJECT_BINARY_DIR})
target_link_libraries(orthon_lapack INTERFACE ${copy})
set(ORTHON_OPENBLAS ${copy} ${runtime})
