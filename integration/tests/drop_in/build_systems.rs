use docc_integration::Run;

use crate::cmake::cmake;
use crate::prefix::{Prefix, assert_says, capture, succeed};
use crate::support::{assert_optimised, project, shell};

fn configure(prefix: &Prefix, compilers: [&str; 2]) -> std::process::Command {
    let mut command = cmake();
    command
        .envs([("CC", compilers[0]), ("CXX", compilers[1])])
        .env("CMAKE_PREFIX_PATH", &prefix.root);
    command
        .args(["-GNinja", "-DCMAKE_BUILD_TYPE=Release", "-S"])
        .arg(project())
        .arg("-B")
        .arg(prefix.scratch("build"));
    command
}

fn build(prefix: &Prefix) -> String {
    succeed(cmake().arg("--build").arg(prefix.scratch("build")));
    assert_optimised(&prefix.scratch("build/program"))
}

#[test]
fn cmake_takes_the_toolchain_file_with_a_target_and_link_time_optimisation() {
    let prefix = Prefix::new();
    let mut command = configure(&prefix, ["gcc", "g++"]);
    command.arg("--toolchain").arg(prefix.root.join("share/docc/toolchain.cmake"));
    succeed(command.args([
        "-DDOCC_TUNE=cuda",
        "-DCMAKE_C_FLAGS=-Wall",
        "-DCMAKE_INTERPROCEDURAL_OPTIMIZATION=ON",
    ]));
    assert_says(&build(&prefix), &["Offloaded"]);
}

#[test]
fn cmake_optimises_one_target_of_a_project_for_clang() {
    let prefix = Prefix::new();
    succeed(configure(&prefix, ["clang-22", "clang++-22"]).arg("-DPER_TARGET=ON"));
    let profile = build(&prefix);
    assert!(
        profile.contains("Offloaded") && profile.lines().all(|line| line.contains("total")),
        "{profile}"
    );
}

#[test]
fn cmake_refuses_one_target_of_a_project_for_gcc() {
    let refused = capture(configure(&Prefix::new(), ["gcc", "g++"]).arg("-DPER_TARGET=ON"));
    assert!(!refused.status.success());
    assert_says(&refused.stderr, &["docc needs Clang 22", "GNU"]);
}

#[test]
fn meson_builds_a_shared_library_with_link_time_optimisation() {
    let prefix = Prefix::new();
    shell(
        &prefix,
        r#"CC=docc-cc CXX=docc-cpp CFLAGS=-docc-strict meson setup build "$PROJECT"; ninja -C build"#,
    );
    assert_optimised(&prefix.scratch("build/program"));
}

#[test]
fn autoconf_and_libtool_build_a_shared_library() {
    let prefix = Prefix::new();
    shell(
        &prefix,
        r#"cp -r "$PROJECT" copy; cd copy; autoreconf -i
        ./configure CC=docc CXX=docc-cpp CFLAGS='-O2 -docc-strict'; make; test -f .libs/libkernel.so"#,
    );
    assert_optimised(&prefix.scratch("copy/program"));
}

#[test]
fn ccache_hits_until_docc_changes() {
    let prefix = Prefix::new();
    let output = shell(
        &prefix,
        r#"export CCACHE_DIR="$PWD/cache" CCACHE_COMPILERCHECK='docc-cc --docc-fingerprint'
        build() { ccache docc-cc -O2 -docc-strict "$@" -c "$PROJECT/kernel.c"; }
        build; build; build -docc-noop
        printf x >> "$PREFIX/lib/docc/libdocc.so"; build
        docc-cpp "$PROJECT/main.cpp" kernel.o -o program; ccache --print-stats"#,
    );
    assert_says(&output.stdout_text(), &["\ndirect_cache_hit\t1\n", "\ncache_miss\t3\n"]);
    assert_optimised(&prefix.scratch("program"));
}

#[test]
fn pkg_config_gives_plain_clang_the_plugin() {
    let prefix = Prefix::new();
    shell(
        &prefix,
        r#"export PKG_CONFIG_PATH="$PREFIX/lib/pkgconfig"
        eval "clang-22 -O2 $(pkg-config --cflags docc)" '-c "$PROJECT/kernel.c"'
        g++ "$PROJECT/main.cpp" kernel.o -o program"#,
    );
    assert_optimised(&prefix.scratch("program"));
}

#[test]
fn each_way_of_linking_gives_clangs_output() {
    let prefix = Prefix::new();
    for flags in [
        "-static",
        "-flto=thin",
        "-g -fsanitize=address",
        "-fsanitize=undefined",
        "--coverage",
        "-fopenmp",
    ] {
        shell(
            &prefix,
            &format!(
                r#"flags="-O2 -Werror -docc-strict {flags}"
                docc-cc $flags -c -x c - -o kernel.o < "$PROJECT/kernel.c"
                docc-cpp $flags "$PROJECT/main.cpp" kernel.o -o program"#
            ),
        );
        if matches!(flags, "-static" | "-fsanitize=undefined") {
            // The first loads no runtime, and the checks of the second keep the loop serial.
            let output = Run::new(&prefix.scratch("program")).any_size().output().unwrap();
            assert_eq!(output.stdout_text(), "0x1.3875555555555p+12\n");
        } else {
            assert_optimised(&prefix.scratch("program"));
        }
    }
}

#[test]
fn mpi_ranks_keep_to_their_own_cores() {
    let prefix = Prefix::new();
    let program = r#"#define _GNU_SOURCE
        #include <dirent.h>
        #include <mpi.h>
        #include <sched.h>
        #include <stdio.h>
        #include <stdlib.h>
        double a[5000], total(int, double *);
        int main(int count, char **words) {
          MPI_Init(&count, &words);
          cpu_set_t own, used;
          sched_getaffinity(0, sizeof own, &own);
          double mine = total(5000, a), both;
          int strays = 0;
          DIR *threads = opendir("/proc/self/task");
          for (struct dirent *one; (one = readdir(threads));)
            if (atoi(one->d_name) && !sched_getaffinity(atoi(one->d_name), sizeof used, &used))
              CPU_OR(&used, &used, &own), strays += !CPU_EQUAL(&used, &own);
          MPI_Allreduce(&mine, &both, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
          printf("%g on %d CPU, %d strays\n", both, CPU_COUNT(&own), strays);
          MPI_Finalize();
        }"#;
    std::fs::write(prefix.scratch("ranks.c"), program).unwrap();
    let output = shell(
        &prefix,
        r#"MPICH_CC=docc-cc mpicc.mpich -O2 -docc-strict ranks.c "$PROJECT/kernel.c" -o ranks
        export DOCC_MIN_WORK=0 DOCC_PROFILE=1 UCX_TLS=self,sm; unset OMP_NUM_THREADS
        mpiexec.mpich -launcher fork -hosts localhost -n 2 -bind-to hwthread ./ranks
        mpiexec.mpich -launcher fork -hosts localhost -n 2 -bind-to hwthread -genv OMP_NUM_THREADS 3 ./ranks"#,
    );
    assert_eq!(output.stdout_text(), "9998 on 1 CPU, 0 strays\n".repeat(4));
    for team in ["threads=1 (the affinity mask allows one CPU)", "threads=3"] {
        assert_eq!(output.stderr.matches(team).count(), 2, "{}", output.stderr);
    }
}
