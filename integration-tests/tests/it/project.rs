//! A project in a temporary folder, and the CLI run against it.

use std::ffi::OsStr;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::{env, fs, iter, thread};

use serde_json::Value;
use tempfile::TempDir;

use crate::binary;

/// A command that the developer's own `NOCTUA_*` variables do not reach.
pub(crate) fn command(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    for (name, _) in env::vars_os() {
        if name.to_string_lossy().starts_with("NOCTUA_") {
            command.env_remove(name);
        }
    }
    command.stdin(Stdio::null());
    command
}

/// What a finished command left behind.
#[derive(Debug)]
pub(crate) struct Run {
    /// `None` if a signal ended it.
    pub(crate) status: Option<i32>,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

impl From<Output> for Run {
    fn from(output: Output) -> Self {
        Self {
            status: output.status.code(),
            stdout: String::from_utf8(output.stdout).unwrap(),
            stderr: String::from_utf8(output.stderr).unwrap(),
        }
    }
}

impl Run {
    /// Stdout of a command that must have succeeded.
    #[track_caller]
    pub(crate) fn ok(self) -> String {
        assert_eq!(self.status, Some(0), "{}{}", self.stdout, self.stderr);
        self.stdout
    }

    /// Stderr of a command that must have been refused.
    #[track_caller]
    pub(crate) fn refused(self) -> String {
        assert_eq!(self.status, Some(1), "{}{}", self.stdout, self.stderr);
        self.stderr
    }
}

/// A project whose folder is deleted on drop.
pub(crate) struct Project {
    folder: TempDir,
}

impl Project {
    /// An empty folder.
    pub(crate) fn new() -> Self {
        Self { folder: TempDir::new().unwrap() }
    }

    /// The marketplace that `noctua demo` leaves. Its tables' CSV files are under `data/`.
    pub(crate) fn demo() -> Self {
        let project = Self::new();
        project.run(&["demo", "--quick"]).ok();
        project
    }

    pub(crate) fn path(&self) -> &Path {
        self.folder.path()
    }

    /// Writes a file, and any folders above it, at a path relative to the project.
    pub(crate) fn write(&self, path: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    /// `noctua ARGS --project FOLDER`, to be run in that folder.
    pub(crate) fn command(&self, args: &[&str]) -> Command {
        let mut command = command(binary::path("noctua"));
        command.args(args).arg("--project").arg(self.path()).current_dir(self.path());
        command
    }

    pub(crate) fn run(&self, args: &[&str]) -> Run {
        self.command(args).output().unwrap().into()
    }

    /// Runs with `input` on stdin, which is how SQL too long for an argument gets in.
    pub(crate) fn pipe(&self, args: &[&str], input: impl AsRef<[u8]>) -> Run {
        let mut command = self.command(args);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().unwrap();
        let (mut stdin, input) = (child.stdin.take().unwrap(), input.as_ref());
        thread::scope(|scope| {
            // The CLI may refuse the input, and close the pipe, before it has all been written.
            scope.spawn(move || stdin.write_all(input).is_ok());
            child.wait_with_output().unwrap().into()
        })
    }

    /// Runs a bash script in the folder, with `noctua` on the PATH and stderr sent to stdout.
    pub(crate) fn shell(&self, script: &str) -> Run {
        let binaries = binary::path("noctua").parent().unwrap().to_owned();
        let inherited = env::var_os("PATH").unwrap();
        let path = env::join_paths(iter::once(binaries).chain(env::split_paths(&inherited)));
        let mut bash = command("bash");
        bash.args(["-euo", "pipefail", "-c", &format!("exec 2>&1\n{script}")]);
        bash.env("PATH", path.unwrap()).current_dir(self.path()).output().unwrap().into()
    }

    /// Loads CSV text into a table.
    #[track_caller]
    pub(crate) fn load(&self, table: &str, csv: &str, flags: &[&str]) {
        let file = format!("data/{table}.csv");
        self.write(&file, csv);
        self.run(&[&["load", table, &file], flags].concat()).ok();
    }

    /// The whole answer of `query --format json`.
    #[track_caller]
    pub(crate) fn query(&self, sql: &str) -> Value {
        serde_json::from_str(&self.pipe(&["query", "--format", "json"], sql).ok()).unwrap()
    }

    /// The answer's rows, to compare with `json!([[...], ...])`.
    #[track_caller]
    pub(crate) fn rows(&self, sql: &str) -> Value {
        self.query(sql)["rows"].take()
    }
}
