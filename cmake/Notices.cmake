# Gives the wheel the licence of everything that it links, from the packages that supplied the code.

set(notices ${SKBUILD_METADATA_DIR}/licenses/third-party)

# Only Debian keeps them here, and only a wheel from ./dev is fit to pass on.
if(distribution STREQUAL "debian")
  file(STRINGS ${PROJECT_SOURCE_DIR}/debian-packages.txt packages REGEX "^[^ ]+ linked$")
  list(TRANSFORM packages REPLACE " linked" "")
  foreach(package ${packages})
    install(FILES /usr/share/doc/${package}/copyright DESTINATION ${notices}/${package}
            COMPONENT wheel)
  endforeach()
  # Those files refer to these, as they do to Apache's, which is Nicolo's own.
  install(FILES /usr/share/common-licenses/GPL-3 /usr/share/common-licenses/LGPL-2.1
          DESTINATION ${notices} COMPONENT wheel)
endif()

foreach(file onnx/LICENSE onnx/NOTICE onnx/GGML_LICENSE nanobind/LICENSE numpy/LICENSE.txt)
  string(REPLACE "/" ";" parts ${file})
  execute_process(
    COMMAND ${Python_EXECUTABLE} -c [=[
import importlib.metadata, sys
files = [file for file in importlib.metadata.files(sys.argv[1]) if file.name == sys.argv[2]]
print(min(files, key=lambda file: len(file.parts)).locate(), end="")]=] ${parts}
    OUTPUT_VARIABLE path COMMAND_ERROR_IS_FATAL ANY)
  list(GET parts 0 package)
  install(FILES ${path} DESTINATION ${notices}/${package} COMPONENT wheel)
endforeach()

# nanobind's package has this library's licence only at the top of its headers.
file(READ ${NB_DIR}/ext/robin_map/include/tsl/robin_map.h header)
string(REGEX REPLACE "#ifndef.*" "" licence "${header}")
file(WRITE ${PROJECT_BINARY_DIR}/robin-map/LICENSE "${licence}")
install(DIRECTORY ${PROJECT_BINARY_DIR}/robin-map DESTINATION ${notices} COMPONENT wheel)
