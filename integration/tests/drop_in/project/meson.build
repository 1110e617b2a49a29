project('example', 'c', 'cpp', default_options: ['buildtype=release', 'werror=true', 'b_lto=true'])
executable('program', 'main.cpp', link_with: shared_library('kernel', 'kernel.c'))
