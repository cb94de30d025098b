# Lays out what find_package(Nicolo) reads, beside the build's bin/ and in the wheel's environment.

include(CMakePackageConfigHelpers)
set(package_folder ${PROJECT_BINARY_DIR}/share/cmake/Nicolo)
configure_file(${CMAKE_CURRENT_LIST_DIR}/NicoloConfig.cmake ${package_folder}/NicoloConfig.cmake
               COPYONLY)
write_basic_package_version_file(${package_folder}/NicoloConfigVersion.cmake
                                 COMPATIBILITY SameMajorVersion ARCH_INDEPENDENT)
if(SKBUILD)
  install(DIRECTORY ${package_folder} DESTINATION ${SKBUILD_DATA_DIR}/share/cmake COMPONENT wheel)
endif()
