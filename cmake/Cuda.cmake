# Enables CUDA if it is wanted and there is an nvcc.

# An nvcc that does not work, say for want of a host compiler that it knows, is an error and no reason to go without.
if(ORTHON_CUDA)
    find_program(CMAKE_CUDA_COMPILER NAMES $ENV{CUDACXX} nvcc)
endif()
if(NOT ORTHON_CUDA OR NOT CMAKE_CUDA_COMPILER)
    message(STATUS "Orthon is built without its GPU routes")
    return()
endif()

# Machine code for 8.x and 9.0, and PTX for later GPUs.
if(NOT CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
    set(CMAKE_CUDA_ARCHITECTURES "80-real;90")
endif()
set(CMAKE_CUDA_STANDARD 20) # the newest that nvcc has
set(CMAKE_CUDA_VISIBILITY_PRESET hidden)
set(CMAKE_CUDA_RUNTIME_LIBRARY None)
enable_language(CUDA)
find_package(CUDAToolkit REQUIRED)

# The kernels are C, so the library needs no C++ runtime, and their enums are plain numbers.
set(CMAKE_CUDA_IMPLICIT_LINK_LIBRARIES "")
target_compile_options(orthon_options INTERFACE
    "$<$<COMPILE_LANGUAGE:CUDA>:-Xfatbin=-compress-all;-Xcompiler=-fno-exceptions,-fno-threadsafe-statics,-Wno-deprecated-enum-enum-conversion>")

# nvcc has every file include <cmath>, whose unused special functions are a fifth of a small kernel's build time.
target_compile_definitions(orthon_options INTERFACE $<$<COMPILE_LANGUAGE:CUDA>:_GLIBCXX_BITS_SPECFUN_H>)

# A GPU with clusters may be given PTX for 8.x, which cannot use them.
if(CMAKE_CUDA_ARCHITECTURES MATCHES "(^|;)8[0-9](-virtual)?(;|$)")
    target_compile_definitions(orthon_options INTERFACE $<$<COMPILE_LANGUAGE:CUDA>:HAS_CLUSTER_CODE=0>)
endif()
