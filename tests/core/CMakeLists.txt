# Tests of the compiler's core library.

find_package(GTest REQUIRED)

add_executable(dim-test DimTest.cpp)
target_include_directories(dim-test PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(dim-test PRIVATE nicolo_core llvm_headers GTest::gtest_main)
target_link_options(dim-test PRIVATE -no-pie LINKER:--gc-sections)
add_test(NAME dim COMMAND dim-test)
