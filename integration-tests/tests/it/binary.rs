//! Finds the workspace's binaries, built from the sources as they are now.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

/// The binary of that name. `NOCTUA_BIN_DIR` names a folder of binaries to test as they are.
pub(crate) fn path(name: &str) -> PathBuf {
    static FOLDER: LazyLock<PathBuf> =
        LazyLock::new(|| env::var_os("NOCTUA_BIN_DIR").map_or_else(build, PathBuf::from));
    let path = FOLDER.join(format!("{name}{}", env::consts::EXE_SUFFIX));
    assert!(path.is_file(), "no binary at {}", path.display());
    path
}

/// The root of the checkout.
pub(crate) fn workspace() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

/// Cargo builds only a package's own binaries for its tests, so ask it for the others.
fn build() -> PathBuf {
    let target = Path::new(env!("CARGO_TARGET_TMPDIR")).parent().unwrap();
    let mut cargo = Command::new(env::var_os("CARGO").unwrap_or_else(|| env!("CARGO").into()));
    // Naming a test selects the features that `cargo test` did, so no dependency is built twice.
    cargo
        .args(["build", "--workspace", "--bins", "--test", "integration"])
        .arg("--target-dir")
        .arg(target)
        .current_dir(workspace());
    // Cargo set these for this test. Some build scripts watch them, and would run again.
    for (name, _) in env::vars_os() {
        let text = name.to_string_lossy();
        if text.starts_with("CARGO_PKG_") || text.starts_with("CARGO_MANIFEST_") {
            cargo.env_remove(name);
        }
    }
    let built = cargo.output().unwrap();
    assert!(built.status.success(), "{}", String::from_utf8_lossy(&built.stderr));
    target.join("debug")
}
