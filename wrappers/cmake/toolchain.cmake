# Builds a project's C and C++ with docc:
#
#   cmake --toolchain PREFIX/share/docc/toolchain.cmake -DCMAKE_BUILD_TYPE=Release [-DDOCC_TUNE=cuda]
#
# Like the compiler itself, DOCC_TUNE counts when a build folder is first configured.
get_filename_component(_docc_bin "${CMAKE_CURRENT_LIST_DIR}/../../bin" ABSOLUTE)
set(CMAKE_C_COMPILER "${_docc_bin}/docc-cc")
set(CMAKE_CXX_COMPILER "${_docc_bin}/docc-cpp")

set(DOCC_TUNE "" CACHE STRING "docc's target, as for -docc-tune. Empty for its default.")
list(APPEND CMAKE_TRY_COMPILE_PLATFORM_VARIABLES DOCC_TUNE)
if(DOCC_TUNE)
  # Not among the flags, which -DCMAKE_C_FLAGS would replace.
  list(APPEND CMAKE_C_COMPILER "-docc-tune=${DOCC_TUNE}")
  list(APPEND CMAKE_CXX_COMPILER "-docc-tune=${DOCC_TUNE}")
endif()
