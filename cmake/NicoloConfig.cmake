# What find_package(Nicolo) gives: the imported executable Nicolo::nicolo, and nicolo_add_model.

if(CMAKE_VERSION VERSION_LESS 3.20)
  message(FATAL_ERROR "Nicolo needs CMake 3.20")
endif()
cmake_policy(VERSION 3.20)

if(NOT TARGET Nicolo::nicolo)
  get_filename_component(Nicolo_EXECUTABLE "${CMAKE_CURRENT_LIST_DIR}/../../../bin/nicolo" ABSOLUTE)
  add_executable(Nicolo::nicolo IMPORTED)
  set_target_properties(Nicolo::nicolo PROPERTIES IMPORTED_LOCATION "${Nicolo_EXECUTABLE}")
endif()

# nicolo_add_model(NAME MODEL [SHARED] [WEIGHTS FILE] [OPTIONS OPTION...])
#
# Makes the library target NAME, whose users include "NAME.h". FILE is relative to the current
# build folder, and the options are those of `nicolo compile`.
function(nicolo_add_model name model)
  cmake_parse_arguments(PARSE_ARGV 2 arg "SHARED" "WEIGHTS" "OPTIONS")
  if(arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "nicolo_add_model: unknown arguments: ${arg_UNPARSED_ARGUMENTS}")
  endif()
  get_filename_component(model "${model}" ABSOLUTE)
  set(folder "${CMAKE_CURRENT_BINARY_DIR}/${name}.nicolo")
  file(MAKE_DIRECTORY "${folder}")
  set(library "${folder}/lib${name}.a")
  if(arg_SHARED)
    set(library "${folder}/lib${name}.so")
  endif()

  set(outputs "${library}" "${folder}/${name}.h")
  if(arg_WEIGHTS)
    get_filename_component(weights "${arg_WEIGHTS}" ABSOLUTE BASE_DIR "${CMAKE_CURRENT_BINARY_DIR}")
    list(APPEND outputs "${weights}")
    list(APPEND arg_OPTIONS --weights "${weights}")
  endif()
  if(CMAKE_CROSSCOMPILING AND NOT arg_OPTIONS MATCHES "--target")
    list(APPEND arg_OPTIONS --target ${CMAKE_SYSTEM_PROCESSOR}-linux-gnu)
  endif()

  # The depfile's target is relative, as Make may have no spelling for the build folder's path.
  file(RELATIVE_PATH target "${CMAKE_CURRENT_BINARY_DIR}" "${library}")
  add_custom_command(
    OUTPUT ${outputs}
    COMMAND Nicolo::nicolo compile "${model}" -o "${target}" --depfile "${folder}/${name}.d"
            ${arg_OPTIONS}
    DEPENDS "${model}" "$<TARGET_FILE:Nicolo::nicolo>"
    DEPFILE "${folder}/${name}.d"
    COMMENT "Compiling the model ${name}"
    VERBATIM)
  # An interface library with sources is built before its users.
  add_library(${name} INTERFACE ${outputs})
  target_include_directories(${name} INTERFACE "${folder}")
  target_link_libraries(${name} INTERFACE "${library}" m pthread)
endfunction()
