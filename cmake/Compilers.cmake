# GCC builds Nicolo. Clang is kept for what GCC cannot do: compile the runtime for every target from
# one installation, instrument code for libFuzzer, and precompile headers for clang-tidy.

if(NOT CMAKE_CXX_COMPILER_ID STREQUAL "GNU" OR CMAKE_CXX_COMPILER_VERSION VERSION_LESS 16)
  message(FATAL_ERROR "Nicolo needs GCC 16 or later, but ${CMAKE_CXX_COMPILER} is "
                      "${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION}. Set CC and CXX, and "
                      "start from an empty build folder.")
endif()
find_program(CLANG clang-22 REQUIRED)

# ccache refuses precompiled headers without this sloppiness. Depend mode spares a miss the
# preprocessor run.
find_program(CCACHE ccache REQUIRED)
set(CMAKE_CXX_COMPILER_LAUNCHER env CCACHE_DEPEND=1
    CCACHE_SLOPPINESS=pch_defines,time_macros,include_file_mtime,include_file_ctime ${CCACHE})

execute_process(
  COMMAND ${CMAKE_CXX_COMPILER} -print-libgcc-file-name
  OUTPUT_VARIABLE libgcc OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
cmake_path(GET libgcc PARENT_PATH gcc_folder)

# Has Clang compile and link `target`: for the given triple with Debian's C++ headers, or else for
# this machine with GCC's. A CMake project has one C++ compiler, so a launcher exchanges it.
function(nicolo_use_clang target)
  set(launcher ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/with-clang)
  if(ARGN)
    target_compile_options(${target} PRIVATE --target=${ARGN})
  else()
    list(PREPEND launcher env GCC_FOLDER=${gcc_folder})
  endif()
  set_target_properties(${target} PROPERTIES
    CXX_COMPILER_LAUNCHER "${launcher}" CXX_LINKER_LAUNCHER "${launcher}")
endfunction()
