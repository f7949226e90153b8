# In a wheel, the package holds the extension, the library and its OpenBLAS. In a build folder, it is put
# together in python/orthon, and uses the library that the other programs use.

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.SABIModule)
Python_add_library(_native MODULE USE_SABI 3.11 WITH_SOABI extension.c)
target_link_libraries(_native PRIVATE orthon)
target_compile_options(_native PRIVATE -Wall -Wextra)
set_target_properties(_native PROPERTIES LIBRARY_OUTPUT_DIRECTORY orthon INSTALL_RPATH "$ORIGIN")

if(SKBUILD)
    install(TARGETS _native orthon LIBRARY DESTINATION orthon)
    if(ORTHON_OPENBLAS)
        install(PROGRAMS ${ORTHON_OPENBLAS} DESTINATION orthon)
        install(FILES ${ORTHON_OPENBLAS_LICENSE} DESTINATION orthon RENAME LICENSE.openblas)
    endif()
else()
    file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} orthon/*.py)
    foreach(source IN LISTS sources)
        configure_file(${source} ${source} COPYONLY)
    endforeach()
endif()
