# The extension module, the package as ./dev uses it from the build folder, and the wheel's files.

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module NumPy)
execute_process(
  COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

set(runtime ${PROJECT_SOURCE_DIR}/runtime)
file(GLOB sources CONFIGURE_DEPENDS native/*.cpp)

# Makes the extension module for the interpreter `python`. nanobind_add_module knows only one.
function(nicolo_extension target python)
  execute_process(
    COMMAND ${python} -c [[
from sysconfig import get_config_var, get_path
print(get_path("include"), get_config_var("EXT_SUFFIX"), sep=";", end="")]]
    OUTPUT_VARIABLE settings COMMAND_ERROR_IS_FATAL ANY)
  list(POP_FRONT settings Python_INCLUDE_DIRS suffix)
  set(nanobind nanobind-static${target})
  nanobind_build_library(${nanobind} AS_SYSINCLUDE)
  nanobind_disable_stack_protector(${nanobind})
  # Without this, nanobind asks whether the GIL is held at every change of a reference count.
  target_compile_definitions(${nanobind} PUBLIC NDEBUG)

  add_library(${target} MODULE ${sources}
    ${runtime}/Allocator.cpp ${runtime}/Pool.cpp ${runtime}/ThreadCount.cpp)
  set_target_properties(${target} PROPERTIES PREFIX "" OUTPUT_NAME _native SUFFIX ${suffix})
  nanobind_disable_stack_protector(${target})
  nanobind_lto(${target})
  set_target_properties(${target} PROPERTIES LINKER_TYPE BFD)  # lld cannot read GCC's LTO objects.
  nanobind_set_visibility(${target})
  nanobind_strip(${target})
  target_include_directories(${target} PRIVATE ${runtime})
  target_include_directories(${target} SYSTEM PRIVATE ${Python_NumPy_INCLUDE_DIRS})
  target_compile_definitions(${target} PRIVATE NICOLO_VERSION="${PROJECT_VERSION}")
  target_compile_options(${target} PRIVATE -Wall -Wextra -Wno-missing-field-initializers)
  target_link_libraries(${target} PRIVATE ${nanobind} old_glibc)
  install(TARGETS ${target} DESTINATION nicolo COMPONENT wheel)
endfunction()

nicolo_extension(_native ${Python_EXECUTABLE})
# The stable ABI would slow every call, so one wheel holds a module for each version of Python.
foreach(python ${NICOLO_MORE_PYTHONS})
  list(FIND NICOLO_MORE_PYTHONS ${python} number)
  set(target _native${number})
  nicolo_extension(${target} ${python})
  set_target_properties(${target} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
  add_dependencies(_native ${target})
endforeach()
unset(NICOLO_MORE_PYTHONS CACHE)

# The package in the build folder is made of links, so an edit or a rebuild needs no reinstall.
set(package ${CMAKE_CURRENT_BINARY_DIR}/nicolo)
set_target_properties(_native PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package})
file(MAKE_DIRECTORY ${package}/bin ${package}/capi ${package}/ops)
file(CREATE_LINK ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/nicolo ${package}/bin/nicolo SYMBOLIC)
file(GLOB modules CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/nicolo
     nicolo/*.py nicolo/*.pyi nicolo/py.typed nicolo/capi/*.py)
foreach(module ${modules})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/nicolo/${module} ${package}/${module} SYMBOLIC)
endforeach()

set(manifests ${PROJECT_SOURCE_DIR}/ops)
nicolo_generate(${package}/ops/__init__.py python)
add_custom_target(generate_python DEPENDS ${package}/ops/__init__.py)
add_dependencies(_native generate_python)

install(DIRECTORY ${package}/ops DESTINATION nicolo COMPONENT wheel PATTERN __pycache__ EXCLUDE)
install(TARGETS nicolo DESTINATION nicolo/bin COMPONENT wheel)
install(FILES _nicolo_command.py DESTINATION . COMPONENT wheel)
