# Defines `onnx_library`: ONNX's C++ library, compiled from the sources in its Python package.

execute_process(
  COMMAND ${Python_EXECUTABLE} -c "import onnx; print(onnx.__path__[0], end='')"
  OUTPUT_VARIABLE onnx_package COMMAND_ERROR_IS_FATAL ANY)

# The link keeps the rest of site-packages off the include path, and gives ccache the same paths
# whichever environment holds the package.
set(onnx_source ${PROJECT_BINARY_DIR}/onnx-library/source)
set(onnx_generated ${PROJECT_BINARY_DIR}/onnx-library/generated)
file(MAKE_DIRECTORY ${onnx_source} ${onnx_generated})
file(CREATE_LINK ${onnx_package} ${onnx_source}/onnx SYMBOLIC)

find_program(PROTOC protoc REQUIRED)
find_library(PROTOBUF_LITE libprotobuf-lite.a REQUIRED)

foreach(name onnx-ml onnx-operators-ml onnx-data)
  list(APPEND onnx_protos ${onnx_source}/onnx/${name}.proto)
  list(APPEND onnx_messages ${onnx_generated}/onnx/${name}.pb.cc)
  list(APPEND onnx_message_headers ${onnx_generated}/onnx/${name}.pb.h)
endforeach()
add_custom_command(
  OUTPUT ${onnx_messages} ${onnx_message_headers}
  COMMAND ${PROTOC} -I${onnx_source} --cpp_out=lite:${onnx_generated} ${onnx_protos}
  DEPENDS ${onnx_protos})

file(GLOB_RECURSE onnx_sources ${onnx_source}/onnx/defs/*.cc)
list(APPEND onnx_sources
  ${onnx_source}/onnx/checker.cc
  ${onnx_source}/onnx/common/assertions.cc
  ${onnx_source}/onnx/common/status.cc
  ${onnx_source}/onnx/shape_inference/implementation.cc)

# An operator family's defs.cc and old.cc use the same file-local names, so they cannot share a
# unity file.
foreach(source ${onnx_sources})
  cmake_path(GET source STEM group)
  if(NOT group MATCHES "^(defs|old)$")
    set(group rest)
  endif()
  set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
endforeach()

# Its explicit specialisations must not follow their uses.
set_source_files_properties(${onnx_source}/onnx/defs/tensor_proto_util.cc
                            PROPERTIES UNITY_GROUP specialisations)

add_library(onnx_library STATIC
  ${onnx_sources} ${onnx_messages} ${onnx_source}/onnx/inliner/inliner.cc)
set_target_properties(onnx_library PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
target_compile_definitions(onnx_library PUBLIC
  ONNX_ML=1 ONNX_NAMESPACE=onnx ONNX_USE_LITE_PROTO ONNX_API=)
target_compile_options(onnx_library PRIVATE -O1 -w -ffunction-sections -fdata-sections)
target_include_directories(onnx_library SYSTEM PUBLIC ${onnx_source} ${onnx_generated})
target_link_libraries(onnx_library PUBLIC ${PROTOBUF_LITE})
