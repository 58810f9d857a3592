//! Puts the files of a new project in place, never over one that is there.

use std::env;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use crate::failure::Failure;

/// A file of a project under `examples/`, compiled in: its path in the project, and its text.
macro_rules! example {
    ($project:literal, $path:literal) => {
        (
            $path,
            include_str!(concat!(
                env!("CARGO_MANIFEST_DIR"),
                "/../../examples/",
                $project,
                "/",
                $path
            )),
        )
    };
}
pub(crate) use example;

/// Keeps the catalog and the tables out of a project's repository.
pub(crate) const GITIGNORE: (&str, &str) = (".gitignore", ".noctua/\n");

/// Writes `folder/path` unless it exists, and says whether it did.
pub(crate) fn create(folder: &Path, path: &str, text: &str) -> Result<bool, Failure> {
    let path = folder.join(path);
    if let Some(parent) = path.parent() {
        fs::create_dir_all(parent).map_err(Failure::file("create", parent))?;
    }
    let mut file = match File::create_new(&path) {
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => return Ok(false),
        created => created.map_err(Failure::file("create", &path))?,
    };
    file.write_all(text.as_bytes()).map_err(|error| {
        // The next run would keep half a file.
        let _ = fs::remove_file(&path);
        Failure::file("write", &path)(error)
    })?;
    Ok(true)
}

/// How the user ran this program, so that a printed command works when it is not on the PATH.
pub(crate) fn program() -> String {
    shell_word(Path::new(&env::args_os().next().unwrap_or_else(|| "noctua".into())))
}

/// A path, quoted for a shell.
pub(crate) fn shell_word(path: &Path) -> String {
    let text = path.to_string_lossy();
    shlex::try_quote(&text).as_deref().unwrap_or(&text).to_owned()
}
