# Tests of the runtime and the link step, on models written by hand.

find_package(GTest REQUIRED)
set(runtime ${PROJECT_SOURCE_DIR}/runtime)

# From source, since the archives hold start-up code that only a shared library wants.
file(GLOB sources CONFIGURE_DEPENDS ${runtime}/*.cpp ${runtime}/kernels/*.cpp)
list(FILTER sources EXCLUDE REGEX "/(Startup|Builtins)\\.cpp$")
add_executable(runtime-test ${sources} MemoryTest.cpp PoolTest.cpp RunTest.cpp ValueTest.cpp)
nicolo_use_clang(runtime-test)
target_include_directories(runtime-test PRIVATE ${runtime})
target_link_libraries(runtime-test PRIVATE GTest::gtest_main)
add_test(NAME runtime COMMAND runtime-test)

add_executable(link-test LinkTest.cpp)
foreach(arch x86_64 aarch64)
  add_library(linked_model_${arch} OBJECT LinkedModel.cpp)
  target_include_directories(linked_model_${arch} PRIVATE ${runtime})
  nicolo_use_clang(linked_model_${arch} ${arch}-linux-gnu)
  target_compile_options(linked_model_${arch} PRIVATE -fPIC -fno-exceptions)
  target_compile_definitions(link-test PRIVATE
    MODEL_${arch}="$<TARGET_OBJECTS:linked_model_${arch}>")
  add_dependencies(link-test linked_model_${arch})
endforeach()
target_compile_definitions(link-test PRIVATE C_COMPILER="${CLANG}")
target_include_directories(link-test PRIVATE ${PROJECT_SOURCE_DIR}/src ${runtime}/include)
target_include_directories(link-test SYSTEM PRIVATE ${PROJECT_BINARY_DIR}/generated)
target_link_libraries(link-test PRIVATE nicolo_driver GTest::gtest_main)
target_link_options(link-test PRIVATE -no-pie LINKER:--gc-sections)
add_test(NAME link COMMAND link-test)
