#!/bin/sh
# Builds the worker against the user's TT-Metalium, unless that has been done, and runs it.
#
# The runtime starts this in a session of its own, with the worker's files as pairs of a name and a
# text. Standard output is the worker's socket. Standard input is a second socket, the lifeline: a line
# written there is the cause of a failure, and when the program closes it, the whole session is killed.
exec 3<&1 4<&0 </dev/null >/dev/null 2>&1

fail() {
  printf '%s\n' "$1" >&4
  exit 1
}

find_prefix() {
  [ -n "${TT_METAL_HOME:-}" ] || fail "no TT-Metalium: TT_METAL_HOME is not set"
  for prefix in "$TT_METAL_HOME/build" "$TT_METAL_HOME/../.." /usr/local /usr; do
    if [ -f "$prefix/lib/libtt_metal.so" ] && [ -d "$prefix/include/tt-metalium" ]; then
      prefix=$(cd "$prefix" && pwd) && return
    fi
  done
  fail "no TT-Metalium: no lib/libtt_metal.so with its headers goes with TT_METAL_HOME"
}

# Sets `folder` to one that holds the files. Another docc or another Metalium gets another.
unpack() {
  cache=${XDG_CACHE_HOME:-${HOME:-}/.cache}/docc
  key=$({ printf '%s\n' "$prefix" "$@" && stat -Lc '%s %Y' "$prefix/lib/libtt_metal.so"; } | sha256sum)
  folder=$cache/tenstorrent-${key%"${key#????????????????}"}
  [ -d "$folder" ] && return
  # The folder appears whole or not at all, and of two that race, one wins.
  mkdir -p "$cache" || fail "cannot write to $cache; set XDG_CACHE_HOME"
  new=$(mktemp -d "$folder.XXXXXX") || fail "cannot write to $cache; set XDG_CACHE_HOME"
  while [ $# -ge 2 ]; do
    mkdir -p "$(dirname "$new/$1")"
    printf '%s' "$2" >"$new/$1" || fail "cannot write to $cache; set XDG_CACHE_HOME"
    shift 2
  done
  mv -T "$new" "$folder" || rm -r "$new"
}

build() {
  compiler=$(command -v "${DOCC_TT_CXX:-clang++-22}" || command -v clang++ || command -v c++) ||
    fail "no C++ compiler to build the worker with; set DOCC_TT_CXX"
  log=$folder/build.log
  new=$(mktemp "$worker.XXXXXX") || fail "cannot write to $folder"
  if ! "$compiler" -std=c++20 -O1 -w -DFMT_HEADER_ONLY -DSPDLOG_FMT_EXTERNAL -I"$folder" \
    -I"$prefix/include" -isystem "$prefix/include/metalium-thirdparty" -idirafter "$folder/missing" \
    "$folder/worker.cpp" -L"$prefix/lib" -ltt_metal -ldevice -Xlinker -rpath -Xlinker "$prefix/lib" \
    -o "$new" >"$log" 2>&1; then
    rm -f "$new"
    fail "unsupported TT-Metalium: the worker is for the host API of 0.59, and does not build; see $log"
  fi
  chmod +x "$new" && mv "$new" "$worker"
}

run() {
  worker=${DOCC_TT_WORKER:-} prefix=
  if [ -z "$worker" ]; then
    find_prefix
    [ -n "${TT_METAL_SIMULATOR:-}" ] || [ -n "$(ls /dev/tenstorrent)" ] ||
      fail "no card: /dev/tenstorrent has none"
  fi
  unpack "$@"
  if [ -z "$worker" ]; then
    worker=$folder/worker
    [ -x "$worker" ] || build
  fi
  "$worker" "$folder/versions.h" 4<&- >>"${DOCC_TT_LOG:-/dev/null}" 2>&1 ||
    fail "the worker died with status $?"
}

# Both outlive this shell, so that the program never sees them as its children.
{
  cat <&4
  kill -s KILL 0
} 3<&- &
run "$@" &
