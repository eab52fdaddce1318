include(CMakePackageConfigHelpers)
set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/lochan)

install(TARGETS lochan_shared lochan_static EXPORT lochanTargets)
install(DIRECTORY include/lochan TYPE INCLUDE)
install(EXPORT lochanTargets NAMESPACE lochan:: DESTINATION ${package_dir})

# Both descriptions find the library relative to themselves, so `--prefix` works at install time.
file(RELATIVE_PATH include_from_lib ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
list(JOIN LOCHAN_PACKAGES " " packages)
configure_file(cmake/lochan.pc.in lochan.pc @ONLY)
configure_file(cmake/lochanConfig.cmake.in lochanConfig.cmake @ONLY)
write_basic_package_version_file(lochanConfigVersion.cmake COMPATIBILITY SameMinorVersion)

install(FILES ${PROJECT_BINARY_DIR}/lochan.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
install(FILES ${PROJECT_BINARY_DIR}/lochanConfig.cmake
              ${PROJECT_BINARY_DIR}/lochanConfigVersion.cmake DESTINATION ${package_dir})
