# Compiles a model into two programs. Nicolo is found if its command is on the PATH.
#
#   cmake -S examples -B out -DMODEL=/path/to/model.onnx && cmake --build out
cmake_minimum_required(VERSION 4.4)
project(nicolo_examples LANGUAGES C CXX)

find_package(Nicolo 0.1 REQUIRED)
nicolo_add_model(model ${MODEL})

add_executable(run_model c/run_model.c)
target_link_libraries(run_model PRIVATE model)

add_executable(classify cpp/classify.cpp)
target_compile_features(classify PRIVATE cxx_std_23)
target_link_libraries(classify PRIVATE model)
