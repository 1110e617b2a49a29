# The package `sdfglib`, for docc's plugins and for other programs that build SDFGs.
#
#   sdfg::sdfg  the builder library, and the headers. It is free of LLVM.
#   sdfg::opt   what a plugin needs to register with docc. The compiler supplies that through
#               handles at run time, so this adds no library of its own.

# This file is in PREFIX/lib/cmake/sdfglib, wherever the prefix has been moved to.
get_filename_component(_sdfglib_prefix "${CMAKE_CURRENT_LIST_DIR}" REALPATH)
get_filename_component(_sdfglib_prefix "${_sdfglib_prefix}/../../.." ABSOLUTE)

if(NOT TARGET sdfg::sdfg)
  add_library(sdfg::sdfg SHARED IMPORTED)
  set_target_properties(sdfg::sdfg PROPERTIES
    IMPORTED_LOCATION "${_sdfglib_prefix}/lib/libdocc_sdfg.so.1"
    IMPORTED_SONAME "libdocc_sdfg.so.1"
    INTERFACE_INCLUDE_DIRECTORIES "${_sdfglib_prefix}/include"
    INTERFACE_COMPILE_FEATURES cxx_std_20)

  add_library(sdfg::opt INTERFACE IMPORTED)
  set_target_properties(sdfg::opt PROPERTIES INTERFACE_LINK_LIBRARIES sdfg::sdfg)
endif()

unset(_sdfglib_prefix)
