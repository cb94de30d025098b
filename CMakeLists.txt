# Builds the compiler (src/), the runtime that it links into models, and the Python extension.
cmake_minimum_required(VERSION 4.4)

include(cmake/Debian.cmake)

set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type")
# No NDEBUG: assertions stay on in every build.
set(CMAKE_C_FLAGS_RELEASE -O2 CACHE STRING "C flags of a release build")
set(CMAKE_CXX_FLAGS_RELEASE -O2 CACHE STRING "C++ flags of a release build")

# LLVM's CMake package needs C as well.
project(nicolo VERSION 0.1.0 LANGUAGES C CXX)

set(CMAKE_C_STANDARD 23)
set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

include(cmake/Compilers.cmake)
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter)
include(cmake/Llvm.cmake)
include(cmake/Onnx.cmake)
set(CMAKE_LINKER_TYPE LLD)
# The cache tells one compiler from another by its build ID.
add_link_options(-B${LLVM_TOOLS_BINARY_DIR} LINKER:--build-id=sha1)

add_subdirectory(cmake/glibc)
add_subdirectory(runtime)
add_subdirectory(src)
add_subdirectory(python)
include(cmake/Package.cmake)
if(SKBUILD)
  include(cmake/Notices.cmake)
endif()

option(BUILD_TESTING "Build the tests" ON)
if(BUILD_TESTING)
  enable_testing()
  add_subdirectory(tests/core)
  add_subdirectory(tests/runtime)
  add_subdirectory(tests/sanitizers EXCLUDE_FROM_ALL)
endif()
