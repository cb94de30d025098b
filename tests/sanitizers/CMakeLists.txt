# The runtime and the Python package under sanitizers, and fuzzers.
# `./dev sanitize` and `./dev fuzz` build them.

find_package(GTest REQUIRED)
set(runtime ${PROJECT_SOURCE_DIR}/runtime)
set(compiler ${PROJECT_SOURCE_DIR}/src)
set(instrumented -O1 -gline-tables-only -fno-sanitize-recover=all)
get_source_file_property(options ${runtime}/kernels/Image.cpp DIRECTORY ${runtime} COMPILE_OPTIONS)
set_source_files_properties(${runtime}/kernels/Image.cpp PROPERTIES COMPILE_OPTIONS "${options}")

# Makes the object library `target` from sources that the main build also compiles. Whatever links
# it is instrumented too.
function(nicolo_instrument target sanitizers)
  add_library(${target} OBJECT ${ARGN})
  nicolo_use_clang(${target})
  set_target_properties(${target} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
  target_compile_options(${target} PUBLIC ${instrumented} -fsanitize=${sanitizers})
  target_link_options(${target} PUBLIC -fsanitize=${sanitizers})
endfunction()

file(GLOB sources CONFIGURE_DEPENDS ${runtime}/*.cpp ${runtime}/kernels/Sequence.cpp ../runtime/*Test.cpp)
list(FILTER sources EXCLUDE REGEX "/(Startup|Builtins|LinkTest)\\.cpp$")
nicolo_instrument(runtime_address address,undefined ${sources})
nicolo_instrument(runtime_thread thread ${sources})
foreach(kind address thread)
  target_include_directories(runtime_${kind} PRIVATE ${runtime})
  add_executable(runtime-test-${kind})
  nicolo_use_clang(runtime-test-${kind})
  target_link_libraries(runtime-test-${kind} PRIVATE runtime_${kind} GTest::gtest_main)
endforeach()

# A compiler that links an instrumented runtime into each model, and an instrumented extension
# module. tests/sanitizers/run.py makes a package of them.

execute_process(
  COMMAND ${CLANG} -print-file-name=libclang_rt.asan-${CMAKE_SYSTEM_PROCESSOR}.so
  OUTPUT_VARIABLE asan OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
file(CREATE_LINK ${asan} ${CMAKE_CURRENT_BINARY_DIR}/libasan.so SYMBOLIC)

# Makes `target` as `original` is made, but instrumented.
function(nicolo_instrumented_copy target type original)
  get_target_property(sources ${original} SOURCES)
  add_library(${target} ${type} ${sources})
  nicolo_use_clang(${target})
  foreach(property COMPILE_DEFINITIONS COMPILE_OPTIONS INCLUDE_DIRECTORIES)
    set_property(TARGET ${target} PROPERTY ${property} $<TARGET_PROPERTY:${original},${property}>)
  endforeach()
  set_target_properties(${target} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
  # The check of function types reads the bytes before a function. Generated code has no mark there,
  # and may start on a page's first byte.
  target_compile_options(${target} PRIVATE
    ${instrumented} -fsanitize=address,undefined -fno-sanitize=function)
endfunction()

nicolo_instrumented_copy(sanitized_runtime STATIC nicolo_runtime_${CMAKE_SYSTEM_PROCESSOR})

nicolo_instrumented_copy(sanitized_native MODULE _native)
set_target_properties(sanitized_native PROPERTIES PREFIX "" OUTPUT_NAME _native)
target_link_libraries(sanitized_native PRIVATE nanobind-static_native)

# Two embedded files are replaced: the runtime, and one library by a linker script that adds ASan's.
set(processor ${CMAKE_SYSTEM_PROCESSOR})
file(CONFIGURE OUTPUT runtime.c CONTENT [[
struct File { const void *data; unsigned long size; };
alignas(16) static const unsigned char archive[] = {
#embed "libsanitized_runtime.a"
};
static const char script[] =
    "INPUT(\"@PROJECT_BINARY_DIR@/cmake/glibc/@processor@/libdl.so.2\" \"@asan@\")";
const struct File __wrap_nicolo_embedded_runtime_@processor@ = {archive, sizeof archive};
const struct File __wrap_nicolo_embedded_libdl_@processor@ = {script, sizeof script - 1};
]] @ONLY)
set_source_files_properties(${CMAKE_CURRENT_BINARY_DIR}/runtime.c PROPERTIES
  OBJECT_DEPENDS ${CMAKE_CURRENT_BINARY_DIR}/libsanitized_runtime.a)
add_executable(nicolo-sanitized ${CMAKE_CURRENT_BINARY_DIR}/runtime.c $<TARGET_OBJECTS:nicolo>)
set_target_properties(nicolo-sanitized PROPERTIES EXPORT_COMPILE_COMMANDS OFF LINKER_LANGUAGE CXX)
target_link_libraries(nicolo-sanitized PRIVATE nicolo_driver)
target_link_options(nicolo-sanitized PRIVATE -no-pie LINKER:--gc-sections
  LINKER:--wrap=nicolo_embedded_runtime_${processor} LINKER:--wrap=nicolo_embedded_libdl_${processor})
add_dependencies(nicolo-sanitized sanitized_runtime sanitized_native)

function(nicolo_fuzzer name main library)
  nicolo_instrument(fuzzed_${name} fuzzer,address,undefined ${ARGN})
  target_include_directories(fuzzed_${name} PUBLIC ${compiler} ${runtime}/include)
  target_include_directories(fuzzed_${name} SYSTEM PUBLIC ${PROJECT_BINARY_DIR}/generated)
  target_link_libraries(fuzzed_${name} PUBLIC ${library})
  add_executable(fuzz-${name} ${main})
  nicolo_use_clang(fuzz-${name})
  target_link_libraries(fuzz-${name} PRIVATE fuzzed_${name})
  target_link_options(fuzz-${name} PRIVATE -no-pie LINKER:--gc-sections)
endfunction()

nicolo_fuzzer(manifest FuzzManifest.cpp nicolo_schema
              ${compiler}/schema/Declaration.cpp
              ${compiler}/schema/Manifest.cpp ${compiler}/schema/YamlFile.cpp)

file(GLOB sources CONFIGURE_DEPENDS ${compiler}/onnx/*.cpp)
list(FILTER sources EXCLUDE REGEX "/Dialect\\.cpp$")
nicolo_fuzzer(import FuzzImport.cpp nicolo_onnx ${sources})
add_dependencies(fuzzed_import generate_onnx generate_core_types)
# Optimising MLIR's templates with all these checks would take minutes.
target_compile_options(fuzzed_import PUBLIC -O0)
target_precompile_headers(fuzzed_import PRIVATE ${PROJECT_SOURCE_DIR}/cmake/PrecompiledOnnx.h)

file(GLOB sources CONFIGURE_DEPENDS ${runtime}/*.cpp)
list(FILTER sources EXCLUDE REGEX "/(Startup|Builtins)\\.cpp$")
nicolo_fuzzer(image FuzzImage.cpp "" ${sources} ${runtime}/kernels/Image.cpp ${runtime}/kernels/Netpbm.cpp)
target_include_directories(fuzzed_image PUBLIC ${runtime})

# Lowering, the passes and code generation. To build in minutes they get coverage and ASan only, at
# -O0, with the templates of the precompiled header instantiated once. Assertions are on.
file(GLOB sources CONFIGURE_DEPENDS
     ${compiler}/core/*.cpp ${compiler}/ops/*.cpp ${compiler}/passes/*.cpp ${compiler}/codegen/*.cpp)
nicolo_fuzzer(compile "FuzzCompile.cpp;MutateModel.cpp" nicolo_driver ${sources})
add_dependencies(fuzzed_compile generate_onnx generate_core_types generate_core_ops generate_registry)
target_compile_options(fuzzed_compile PUBLIC -O0 -fno-sanitize=undefined -fpch-instantiate-templates)
target_precompile_headers(fuzzed_compile PRIVATE ${PROJECT_SOURCE_DIR}/cmake/PrecompiledOnnx.h)
