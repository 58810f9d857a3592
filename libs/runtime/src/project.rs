//! A project's folder: its configuration and its model's files.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use noctua_model::ModelFile;

use crate::{Config, Error};

/// A folder with an optional `noctua.yaml`, and YAML files under `model/`.
#[derive(Clone, Debug)]
pub struct Project {
    folder: PathBuf,
    config: Config,
}

impl Project {
    /// Reads the folder's configuration, and the `NOCTUA_*` variables that override it.
    pub fn open(folder: &Path) -> Result<Self, Error> {
        let folder = folder.canonicalize().map_err(unreadable(folder))?;
        let mut config = match &entries_named(&folder, &["noctua.yaml", "noctua.yml"])?[..] {
            [] => Config::default(),
            [name] => {
                let path = folder.join(name);
                Config::parse(name, &fs::read(&path).map_err(unreadable(&path))?)?
            }
            [first, second, ..] => {
                let message = format!("the project also has {second}; keep only one of them");
                return Err(Error::Config { place: first.clone(), message });
            }
        };
        for (variable, value) in env::vars_os() {
            config.apply(&variable.to_string_lossy(), &value.to_string_lossy())?;
        }
        Ok(Self { folder, config })
    }

    /// The project's folder, as an absolute path.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// The project's configuration.
    pub fn config(&self) -> &Config {
        &self.config
    }

    /// The YAML files under `model/` as they are now, in order of path.
    pub fn model_files(&self) -> Result<Vec<ModelFile>, Error> {
        self.files_under("model")
    }

    /// The YAML files under `pipelines/` as they are now, in order of path.
    pub fn pipeline_files(&self) -> Result<Vec<ModelFile>, Error> {
        self.files_under("pipelines")
    }

    fn files_under(&self, folder: &str) -> Result<Vec<ModelFile>, Error> {
        let mut files = Vec::new();
        for name in entries_named(&self.folder, &[folder])? {
            self.collect(&name, &mut HashSet::new(), &mut files)?;
        }
        files.sort_by(|a, b| a.path.cmp(&b.path));
        Ok(files)
    }

    /// Links are followed, as a mounted ConfigMap needs; `seen` keeps them from looping.
    fn collect(
        &self,
        relative: &str,
        seen: &mut HashSet<PathBuf>,
        files: &mut Vec<ModelFile>,
    ) -> Result<(), Error> {
        let path = self.folder.join(relative);
        if path.is_dir() {
            if seen.insert(path.canonicalize().map_err(unreadable(&path))?) {
                for name in entries(&path)?.iter().filter(|name| !is_hidden(name)) {
                    self.collect(&format!("{relative}/{name}"), seen, files)?;
                }
            }
        } else if is_yaml(&path) {
            let content = fs::read(&path).map_err(unreadable(&path))?;
            files.push(ModelFile { path: relative.into(), content });
        }
        Ok(())
    }
}

#[cfg(feature = "lake")]
impl Project {
    /// Opens the project's catalog, creating it if it is new.
    pub async fn open_lake(&self) -> Result<noctua_lake::Lake, Error> {
        Ok(noctua_lake::Lake::open_with(&self.catalog(), &self.config.catalog.properties).await?)
    }

    /// The catalog, with relative paths anchored at the project.
    fn catalog(&self) -> noctua_lake::CatalogConfig {
        let crate::Catalog { name, uri, warehouse, .. } = self.config.catalog.clone();
        let uri = match uri.strip_prefix("sqlite://").or_else(|| uri.strip_prefix("sqlite:")) {
            Some(path) if Path::new(path).is_relative() => {
                format!("{}/{path}", noctua_lake::CatalogConfig::sqlite_uri(&self.folder))
            }
            _ => uri,
        };
        let is_url = warehouse.contains("://") || warehouse.starts_with("file:");
        let warehouse =
            if is_url { warehouse } else { self.folder.join(warehouse).to_string_lossy().into() };
        noctua_lake::CatalogConfig { name, uri, warehouse }
    }
}

#[cfg(feature = "state")]
impl Project {
    /// Opens the project's state database, creating or migrating its tables if need be.
    pub async fn open_state(&self) -> Result<noctua_state::State, Error> {
        Ok(noctua_state::State::open(&self.config.state.uri, &self.folder).await?)
    }
}

/// The names in a folder, in order.
fn entries(folder: &Path) -> Result<Vec<String>, Error> {
    let names: io::Result<Vec<String>> = fs::read_dir(folder).and_then(|entries| {
        entries.map(|entry| Ok(entry?.file_name().to_string_lossy().into())).collect()
    });
    let mut names = names.map_err(unreadable(folder))?;
    names.sort();
    Ok(names)
}

/// A project made where letter case does not matter must work where it does.
fn entries_named(folder: &Path, wanted: &[&str]) -> Result<Vec<String>, Error> {
    let mut names = entries(folder)?;
    names.retain(|name| wanted.iter().any(|wanted| name.eq_ignore_ascii_case(wanted)));
    Ok(names)
}

/// Also covers the locks and backups that editors keep beside a file.
fn is_hidden(name: &str) -> bool {
    name.starts_with(['.', '#', '~'])
}

fn is_yaml(path: &Path) -> bool {
    path.extension()
        .is_some_and(|e| e.eq_ignore_ascii_case("yaml") || e.eq_ignore_ascii_case("yml"))
}

fn unreadable(path: &Path) -> impl FnOnce(io::Error) -> Error {
    move |cause| Error::Read { path: path.into(), cause }
}

#[cfg(test)]
mod tests {
    use tempfile::TempDir;

    use super::*;

    fn folder_with(files: &[&str]) -> TempDir {
        let folder = TempDir::new().unwrap();
        for file in files {
            let path = folder.path().join(file);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, "").unwrap();
        }
        folder
    }

    fn model_paths(folder: &TempDir) -> Vec<String> {
        let files = Project::open(folder.path()).unwrap().model_files().unwrap();
        files.into_iter().map(|file| file.path).collect()
    }

    #[test]
    fn the_model_is_every_yaml_file_that_a_person_saved() {
        let kept = ["Model/B.YML", "Model/a.yaml", "Model/deep/er/c.Yaml"];
        let skipped = [
            "Model/.a.yaml",
            "Model/.git/d.yaml",
            "Model/#a.yaml#",
            "Model/a.yaml~",
            "Model/~$a.yaml",
            "Model/notes.md",
            "other/e.yaml",
        ];
        assert_eq!(model_paths(&folder_with(&[&kept[..], &skipped].concat())), kept);
    }

    #[cfg(unix)]
    #[test]
    fn links_are_followed_but_not_round_a_loop() {
        use std::os::unix::fs::symlink;
        let folder = folder_with(&["model/..data/a.yaml"]);
        symlink("..data/a.yaml", folder.path().join("model/a.yaml")).unwrap();
        symlink(".", folder.path().join("model/again")).unwrap();
        assert_eq!(model_paths(&folder), ["model/a.yaml"]);
    }

    #[test]
    fn two_configuration_files_are_ambiguous() {
        let error = Project::open(folder_with(&["noctua.yaml", "noctua.yml"]).path()).unwrap_err();
        let expected = "noctua.yaml: the project also has noctua.yml; keep only one of them";
        assert_eq!(error.to_string(), expected);
    }
}
