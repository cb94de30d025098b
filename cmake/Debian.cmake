# Names the system's missing packages, before anything fails for want of one.

cmake_host_system_information(RESULT distribution QUERY DISTRIB_ID)
execute_process(
  COMMAND ${CMAKE_CURRENT_LIST_DIR}/missing-packages build linked
  OUTPUT_VARIABLE missing OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
string(REPLACE "\n" " " missing "${missing}")
if(missing AND distribution STREQUAL "debian")
  message(FATAL_ERROR "Nicolo needs more Debian packages. Install them, then try again:\n"
                      "  sudo apt-get install --no-install-recommends ${missing}")
elseif(missing)
  message(WARNING "This is not Debian. Nicolo needs the equivalents of: ${missing}")
endif()
