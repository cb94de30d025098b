# The compiler: one static library a folder, the code generated for them, and the executables.

set(generated ${PROJECT_BINARY_DIR}/generated)
set(manifests ${PROJECT_SOURCE_DIR}/ops)
file(MAKE_DIRECTORY ${generated}/onnx ${generated}/ops)

# Targets that share a precompiled header must share their flags, so all are set here.
add_compile_options(-Wall -Wextra -ffunction-sections -fdata-sections -fpch-preprocess)
add_compile_definitions(NICOLO_VERSION="${PROJECT_VERSION}")
add_link_options(-no-pie LINKER:--gc-sections LINKER:--as-needed)
include_directories(${CMAKE_CURRENT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/runtime/include)
include_directories(SYSTEM ${generated})
link_libraries(llvm_headers)

# Makes `nicolo_FOLDER` from every source file in FOLDER.
function(nicolo_library folder)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "PRECOMPILED" "LINK")
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  add_library(nicolo_${folder} STATIC ${sources})
  target_link_libraries(nicolo_${folder} PUBLIC ${arg_LINK})
  if(arg_PRECOMPILED)
    target_precompile_headers(nicolo_${folder} REUSE_FROM ${arg_PRECOMPILED})
  endif()
endfunction()

# Makes a target that only holds a precompiled header, so that its users wait for nothing else.
# `./dev lint` gives clang-tidy the header of TARGET_clang in its place.
function(nicolo_precompile target header)
  file(CONFIGURE OUTPUT ${generated}/${target}.cpp CONTENT "")
  foreach(each ${target} ${target}_clang)
    add_library(${each} OBJECT ${generated}/${target}.cpp)
    target_precompile_headers(${each} PRIVATE ${header})
  endforeach()
  nicolo_use_clang(${target}_clang)
  target_compile_options(${target}_clang PRIVATE -fpch-instantiate-templates)
  set_target_properties(${target}_clang PROPERTIES EXCLUDE_FROM_ALL ON EXPORT_COMPILE_COMMANDS OFF)
endfunction()

nicolo_precompile(precompiled_mlir ${PROJECT_SOURCE_DIR}/cmake/PrecompiledMlir.h)
nicolo_precompile(precompiled_onnx ${PROJECT_SOURCE_DIR}/cmake/PrecompiledOnnx.h)

# Schemas and the generator

find_library(YAML_CPP libyaml-cpp.a REQUIRED)
nicolo_library(schema LINK llvm_support onnx_library ${YAML_CPP})

file(GLOB sources CONFIGURE_DEPENDS gen/*.cpp)
add_executable(nicolo-gen ${sources})
target_link_libraries(nicolo-gen PRIVATE nicolo_schema)
# GCC 16 wrongly reports a bad free in the assignment of a std::variant of vectors.
set_source_files_properties(gen/EmitPython.cpp PROPERTIES COMPILE_OPTIONS -Wno-free-nonheap-object)

# Runs `nicolo-gen --emit WHAT` on the files in ops/. It leaves an unchanged output alone.
function(nicolo_generate output what)
  add_custom_command(
    OUTPUT ${output}
    COMMAND nicolo-gen --emit ${what} --ops ${manifests} -o ${output}
    DEPENDS nicolo-gen ${manifests}/versions.yaml ${ARGN})
endfunction()

# The core dialect

set(source ${CMAKE_CURRENT_SOURCE_DIR}/core/Types.td)
nicolo_tablegen(${generated}/core/Dialect.h.inc ${source} -gen-dialect-decls -dialect=core)
nicolo_tablegen(${generated}/core/Dialect.cpp.inc ${source} -gen-dialect-defs -dialect=core)
nicolo_tablegen(${generated}/core/Types.h.inc ${source} -gen-typedef-decls -typedefs-dialect=core)
nicolo_tablegen(${generated}/core/Types.cpp.inc ${source} -gen-typedef-defs -typedefs-dialect=core)
nicolo_tablegen(${generated}/core/Attributes.h.inc ${source}
                -gen-attrdef-decls -attrdefs-dialect=core)
nicolo_tablegen(${generated}/core/Attributes.cpp.inc ${source}
                -gen-attrdef-defs -attrdefs-dialect=core)
add_custom_target(generate_core_types DEPENDS
  ${generated}/core/Dialect.h.inc ${generated}/core/Dialect.cpp.inc
  ${generated}/core/Types.h.inc ${generated}/core/Types.cpp.inc
  ${generated}/core/Attributes.h.inc ${generated}/core/Attributes.cpp.inc)

set(source ${CMAKE_CURRENT_SOURCE_DIR}/core/Ops.td)
nicolo_tablegen(${generated}/core/Ops.h.inc ${source} -gen-op-decls)
nicolo_tablegen(${generated}/core/Ops.cpp.inc ${source} -gen-op-defs)
nicolo_tablegen(${generated}/core/Enums.h.inc ${source} -gen-enum-decls)
nicolo_tablegen(${generated}/core/Enums.cpp.inc ${source} -gen-enum-defs)
add_custom_target(generate_core_ops DEPENDS
  ${generated}/core/Ops.h.inc ${generated}/core/Ops.cpp.inc
  ${generated}/core/Enums.h.inc ${generated}/core/Enums.cpp.inc)

nicolo_library(core PRECOMPILED precompiled_mlir LINK llvm_toolchain)
add_dependencies(nicolo_core generate_core_types generate_core_ops)

# The onnx dialect

set(source ${generated}/onnx/Ops.td)
set(shards 0 1)
list(LENGTH shards shard_count)
nicolo_generate(${source} dialect)
nicolo_generate(${generated}/onnx/ImportTable.inc import-table)
nicolo_tablegen(${generated}/onnx/Dialect.h.inc ${source} -gen-dialect-decls -dialect=onnx)
nicolo_tablegen(${generated}/onnx/Dialect.cpp.inc ${source} -gen-dialect-defs -dialect=onnx)
nicolo_tablegen(${generated}/onnx/Ops.h.inc ${source} -gen-op-decls -op-shard-count=${shard_count})
nicolo_tablegen(${generated}/onnx/Ops.cpp.inc ${source} -gen-op-defs -op-shard-count=${shard_count})
add_custom_target(generate_onnx DEPENDS
  ${generated}/onnx/ImportTable.inc ${generated}/onnx/Dialect.h.inc
  ${generated}/onnx/Dialect.cpp.inc ${generated}/onnx/Ops.h.inc ${generated}/onnx/Ops.cpp.inc)
add_dependencies(precompiled_onnx generate_onnx generate_core_types)
add_dependencies(precompiled_onnx_clang generate_onnx generate_core_types)

# The op definitions are accessors and registration: long to optimise, and never hot.
add_library(nicolo_onnx_ops STATIC)
foreach(shard ${shards})
  file(CONFIGURE OUTPUT ${generated}/onnx/Ops${shard}.cpp CONTENT [[
// Generated by src/CMakeLists.txt. Do not edit.
#include "onnx/Ops.h"
#define GET_OP_DEFS_@shard@
#include "onnx/Ops.cpp.inc"
]] @ONLY)
  target_sources(nicolo_onnx_ops PRIVATE ${generated}/onnx/Ops${shard}.cpp)
endforeach()
target_compile_options(nicolo_onnx_ops PRIVATE -O0)
add_dependencies(nicolo_onnx_ops generate_onnx generate_core_types)

nicolo_library(onnx PRECOMPILED precompiled_onnx LINK nicolo_core nicolo_schema nicolo_onnx_ops)

# Lowering, optimisation and code generation

nicolo_generate(${generated}/ops/Registry.inc registry
                ${manifests}/portable.yaml ${manifests}/tuned.yaml)
execute_process(
  COMMAND ${Python_EXECUTABLE} ${PROJECT_SOURCE_DIR}/cmake/codebooks.py
  OUTPUT_VARIABLE codebooks COMMAND_ERROR_IS_FATAL ANY)
file(CONFIGURE OUTPUT ${generated}/ops/Codebooks.inc CONTENT "${codebooks}")
add_custom_target(generate_registry DEPENDS ${generated}/ops/Registry.inc)
find_library(RE2 libre2.a REQUIRED)
find_library(ICU libicuuc.a REQUIRED)
nicolo_library(ops PRECOMPILED precompiled_onnx LINK ${RE2} ${ICU} nicolo_onnx)
add_dependencies(nicolo_ops generate_registry)

nicolo_library(codegen PRECOMPILED precompiled_mlir LINK nicolo_core)
nicolo_library(passes PRECOMPILED precompiled_mlir LINK nicolo_codegen)
nicolo_library(driver PRECOMPILED precompiled_mlir
               LINK nicolo_ops nicolo_passes nicolo_codegen nicolo_embedded)

# Executables

file(GLOB sources CONFIGURE_DEPENDS tools/*.cpp)
list(FILTER sources EXCLUDE REGEX "/NicoloOpt\\.cpp$")
add_executable(nicolo ${sources})
add_executable(nicolo-opt tools/NicoloOpt.cpp)
foreach(tool nicolo nicolo-opt)
  target_link_libraries(${tool} PRIVATE nicolo_driver)
  target_precompile_headers(${tool} REUSE_FROM precompiled_mlir)
endforeach()
target_link_libraries(nicolo PRIVATE old_glibc)

# Prints what the importer makes of a model, for the tests in tests/ir/import.
add_executable(nicolo-import ${PROJECT_SOURCE_DIR}/tests/ir/import/NicoloImport.cpp)
target_link_libraries(nicolo-import PRIVATE nicolo_onnx)
target_precompile_headers(nicolo-import REUSE_FROM precompiled_mlir)
