//! Finds the programs that `tests/run` unpacked, or that the machine already had.

use std::path::{Path, PathBuf};
use std::process::Command;

const REPOSITORY: &str = env!("CARGO_MANIFEST_DIR");

/// The folder whose `usr` holds the unpacked packages.
pub fn root() -> PathBuf {
    let root = Path::new(REPOSITORY).join("target/programs");
    assert!(root.is_dir(), "{} is missing: run ./tests/run", root.display());
    root
}

/// A command for a program, unpacked or installed, with an empty environment. Running it needs root.
pub fn command(name: &str) -> Command {
    let mut command = Command::new(lab_script("with-programs"));
    command.arg(root()).arg(name).env_clear().env("PATH", "/usr/bin");
    command
}

/// The path of a script in `tests/lab`.
pub fn lab_script(name: &str) -> PathBuf {
    Path::new(REPOSITORY).join("tests/lab").join(name)
}
