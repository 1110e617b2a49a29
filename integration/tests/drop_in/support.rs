use std::path::{Path, PathBuf};
use std::process::Command;

use docc_integration::profile::Route;
use docc_integration::{Output, Run, layout};

use crate::prefix::{Prefix, succeed};

/// What clang's build of the project prints.
const EXPECTED: &str = "0x1.3875555555555p+12\n";

pub fn project() -> PathBuf {
    layout::integration_dir().join("tests/drop_in/project")
}

/// Runs in the scratch folder, with the install first on the path.
pub fn shell(prefix: &Prefix, script: &str) -> Output {
    let path = format!("{}:{}", prefix.root.join("bin").display(), std::env::var("PATH").unwrap());
    let mut command = Command::new("sh");
    command.current_dir(prefix.scratch("")).env("PATH", path).env("PREFIX", &prefix.root);
    succeed(command.env("PROJECT", project()).args(["-ec", script]))
}

/// Asserts that a build of the project is right, and ran its loop on threads. Returns its profile.
#[track_caller]
pub fn assert_optimised(program: &Path) -> String {
    let output = Run::new(program).threads(2).any_size().profiled().output().unwrap();
    assert_eq!(output.stdout_text(), EXPECTED, "{output:?}");
    let has_threads = |route: &Route| matches!(route, Route::Optimised { threads: 2, .. });
    assert!(
        output.profile().unwrap().iter().any(|entry| has_threads(&entry.route)),
        "{}",
        output.stderr
    );
    output.stderr
}
