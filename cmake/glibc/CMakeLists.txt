# Lets what is built here run on glibc 2.28. `glibc_stubs` fills ${glibc_stubs}/ARCHITECTURE, and a
# target that links `old_glibc` needs only those libraries and libgcc_s.

set(glibc_stubs ${CMAKE_CURRENT_BINARY_DIR})
set(glibc_libraries libc.so.6 libm.so.6 libpthread.so.0 libdl.so.2)
set(glibc_stubs ${glibc_stubs} PARENT_SCOPE)
set(glibc_libraries ${glibc_libraries} PARENT_SCOPE)

foreach(arch x86_64 aarch64)
  list(TRANSFORM glibc_libraries PREPEND ${glibc_stubs}/${arch}/ OUTPUT_VARIABLE stubs_${arch})
  add_custom_command(
    OUTPUT ${stubs_${arch}}
    COMMAND ${Python_EXECUTABLE} ${CMAKE_CURRENT_SOURCE_DIR}/stubs.py ${CLANG}
            ${LLVM_TOOLS_BINARY_DIR}/llvm-nm ${arch} ${glibc_stubs}/${arch}
    DEPENDS stubs.py)
endforeach()
add_custom_target(glibc_stubs DEPENDS ${stubs_x86_64} ${stubs_aarch64})

# The linker finds these scripts before the system's.
file(CONFIGURE OUTPUT ${glibc_stubs}/x86_64/libc.so CONTENT
     "GROUP(libc.so.6 libc_nonshared.a AS_NEEDED(libpthread.so.0 libdl.so.2 ld-linux-x86-64.so.2))")
file(CONFIGURE OUTPUT ${glibc_stubs}/x86_64/libm.so CONTENT "GROUP(libm.so.6)")

add_library(glibc_missing OBJECT Missing.cpp)
target_compile_options(glibc_missing PRIVATE
  -Wall -Wextra -fPIC -fvisibility=hidden -ffunction-sections)

add_library(old_glibc INTERFACE)
add_dependencies(old_glibc glibc_stubs glibc_missing)
set_target_properties(old_glibc PROPERTIES INTERFACE_LINK_DEPENDS "${stubs_x86_64}")
target_link_libraries(old_glibc INTERFACE $<TARGET_OBJECTS:glibc_missing>)
# Hiding the C++ library keeps it apart from any other copy in the process.
target_link_options(old_glibc INTERFACE
  -L${glibc_stubs}/x86_64 -static-libstdc++ LINKER:--exclude-libs=ALL
  LINKER:--wrap=__libc_start_main)
