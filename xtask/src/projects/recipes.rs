//! How each project is built and tested, by its own build system.
//!
//! The commands are for `sh`, in a copy of the source, with `CC`, `CXX`, their flags and `JOBS` set.

pub struct Project {
    pub name: &'static str,
    /// Debian's source package.
    pub source: &'static str,
    /// Packages that it needs, beyond those of docc's own tests.
    pub needs: &'static [&'static str],
    /// Runs once, on the pristine source.
    pub prepare: &'static str,
    pub build: &'static str,
    pub test: &'static str,
}

/// The one that `cargo xtask test` runs.
pub const QUICK: &str = "zlib";

const CONFIGURE_AND_MAKE: &str = "./configure && make -j$JOBS";
const CMAKE: &str = "cmake -S . -B build -GNinja && ninja -C build -j$JOBS";
const CTEST: &str = "ctest --test-dir build --output-on-failure --no-tests=error";

pub const PROJECTS: &[Project] = &[
    Project {
        name: "zlib",
        source: "zlib",
        needs: &[],
        prepare: "",
        build: CONFIGURE_AND_MAKE,
        test: "make test",
    },
    Project {
        name: "libdeflate",
        source: "libdeflate",
        needs: &["zlib1g-dev"],
        prepare: "",
        build: "make -j$JOBS all test_programs",
        test: "make check",
    },
    Project {
        name: "libsamplerate",
        source: "libsamplerate",
        needs: &["cmake", "libfftw3-dev"],
        prepare: "",
        build: CMAKE,
        test: CTEST,
    },
    Project {
        name: "fribidi-autotools",
        source: "fribidi",
        needs: &[],
        prepare: "autoreconf -fi",
        build: CONFIGURE_AND_MAKE,
        test: "make check",
    },
    Project {
        name: "fribidi-meson",
        source: "fribidi",
        needs: &[],
        prepare: "",
        build: "meson setup build --buildtype=plain -Ddocs=false && ninja -C build -j$JOBS",
        test: "meson test -C build --print-errorlogs --timeout-multiplier 10",
    },
    Project {
        name: "gsl",
        source: "gsl",
        needs: &[],
        prepare: "autoreconf -fi",
        build: "./configure --disable-static && make -j$JOBS",
        test: "make -j$JOBS check TESTS= && make --keep-going check",
    },
    Project {
        name: "sqlite",
        source: "sqlite3",
        needs: &["tcl8.6-dev", "zlib1g-dev"],
        // Two of Debian's patches fail its tests with any compiler.
        prepare: "for name in DEFAULT_PAGE_SIZE dynamic_link; do
                    cat debian/patches/*$name* | patch -R -p1
                  done",
        build: "./configure --disable-static && make -j$JOBS",
        // Its tests insist that file permissions count, and one that it cannot write in /root.
        test: "if [ $(id -u) = 0 ]; then
                 set -- env QUICKTEST_OMIT=oserror setpriv --inh-caps=-all --bounding-set=-all
               fi
               \"$@\" make tcltest",
    },
    Project {
        name: "glm",
        source: "glm",
        needs: &["cmake"],
        prepare: "",
        // It asks for every warning as an error, and is older than many of clang's.
        build: "cmake -S . -B build -GNinja -DCMAKE_CXX_FLAGS=\"$CXXFLAGS -w\" && ninja -C build -j$JOBS",
        test: CTEST,
    },
];
