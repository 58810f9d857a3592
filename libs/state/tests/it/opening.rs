//! Addresses and migrations.

use futures::future::try_join_all;
use noctua_state::State;
use tempfile::TempDir;

use crate::Database;

#[tokio::test]
async fn processes_that_start_together_migrate_once() {
    let database = Database::new().await;
    for state in try_join_all((0..8).map(|_| database.open())).await.unwrap() {
        assert_eq!(state.checkpoints(None).await.unwrap(), []);
    }
}

#[tokio::test]
async fn a_later_releases_database_is_refused() {
    let database = Database::new().await;
    database.open().await.unwrap();
    database.execute("INSERT INTO noctua_migrations VALUES (999)").await;
    let refusal = database.open().await.unwrap_err().to_string();
    assert!(refusal.contains("version 999") && refusal.contains("upgrade"), "{refusal}");
}

#[tokio::test]
async fn a_relative_path_starts_at_a_folder_of_any_name() {
    let root = TempDir::new().unwrap();
    let folder = root.path().join("50% é?a=b #1");
    State::open("sqlite:deep/state.db", &folder).await.unwrap();
    assert!(folder.join("deep/state.db").is_file());
}

#[tokio::test]
async fn a_bad_address_is_refused_without_its_password() {
    let folder = TempDir::new().unwrap();
    let no_server = format!("postgres://me:secret@localhost/db?host={}", folder.path().display());
    std::fs::write(folder.path().join("notes.txt"), "not a database").unwrap();
    let files = ["state.db", "sqlite::memory:", "sqlite:", "sqlite:notes.txt"];
    for uri in files.into_iter().chain(["mysql://me:secret@localhost/db", &no_server]) {
        let refusal = State::open(uri, folder.path()).await.unwrap_err().to_string();
        assert!(refusal.contains("`state.uri`") && !refusal.contains("secret"), "{refusal}");
    }
}
