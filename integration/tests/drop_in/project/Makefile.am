lib_LTLIBRARIES = libkernel.la
libkernel_la_SOURCES = kernel.c
bin_PROGRAMS = program
program_SOURCES = main.cpp
program_LDADD = libkernel.la
