# `cmake --install`: the header, the library with its private OpenBLAS, orthon-tune, a CMake package and a pkg-config file.

include(CMakePackageConfigHelpers)
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/orthon)
set_target_properties(orthon PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})

install(TARGETS orthon EXPORT orthon)
file(RELATIVE_PATH library_from_programs ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_target_properties(orthon-tune PROPERTIES INSTALL_RPATH "$ORIGIN/${library_from_programs}")
install(TARGETS orthon-tune)
install(FILES include/orthon.h TYPE INCLUDE)
install(FILES LICENSE TYPE DOC)
if(ORTHON_OPENBLAS)
    install(PROGRAMS ${ORTHON_OPENBLAS} TYPE LIB)
    install(FILES ${ORTHON_OPENBLAS_LICENSE} TYPE DOC RENAME LICENSE.openblas)
endif()

install(EXPORT orthon NAMESPACE orthon:: FILE orthonConfig.cmake DESTINATION ${package_folder})
write_basic_package_version_file(orthonConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/orthonConfigVersion.cmake DESTINATION ${package_folder})

# Paths go from the file's own folder, so that it holds under any prefix.
file(RELATIVE_PATH headers_from_library ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/orthon.pc.in orthon.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/orthon.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
