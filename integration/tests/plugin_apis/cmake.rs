//! Finds a CMake that is new enough for the example, which Debian 12's is not.

use std::fs;
use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

use docc_integration::layout;
use tempfile::TempDir;

use crate::prefix::succeed;

const OLDEST: (u32, u32) = (3, 26);
/// Of the Python package. The oldest that will do, so that nothing comes to need a newer one.
const PINNED: &str = "3.26.4";

pub fn cmake() -> Command {
    static PROGRAM: LazyLock<PathBuf> = LazyLock::new(|| match system_version() {
        Some(version) if version >= OLDEST => "cmake".into(),
        _ => fetched(),
    });
    Command::new(&*PROGRAM)
}

fn system_version() -> Option<(u32, u32)> {
    let printed = Command::new("cmake").arg("--version").output().ok()?.stdout;
    let mut numbers = str::from_utf8(&printed).ok()?.split_whitespace().nth(2)?.split('.');
    Some((numbers.next()?.parse().ok()?, numbers.next()?.parse().ok()?))
}

fn fetched() -> PathBuf {
    let cache = layout::target_dir().join(format!("cmake-{PINNED}"));
    let program = cache.join("cmake/data/bin/cmake");
    if !program.exists() {
        fs::create_dir_all(layout::target_dir()).unwrap();
        let scratch = TempDir::with_prefix_in("cmake-", layout::target_dir()).unwrap();
        let new = scratch.path().join("new");
        let mut pip = Command::new("python3");
        pip.args(["-m", "pip", "install", "--only-binary=:all:", "--no-deps", "--target"]);
        succeed(pip.arg(&new).arg(format!("cmake=={PINNED}")));
        // The cache appears whole or not at all, and another process may have been first.
        let renamed = fs::rename(new, &cache);
        assert!(program.exists(), "no {} after fetching it: {renamed:?}", program.display());
    }
    program
}
