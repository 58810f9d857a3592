//! A lake in a temporary folder, and its one table as text.

use std::path::PathBuf;

use arrow::array::Array;
use arrow::util::display::array_value_to_string;
use futures::TryStreamExt;
use noctua_lake::{CatalogConfig, Lake};
use noctua_load::{Error, LoadOptions, Loaded, load};
use noctua_sql::TableName;
use tempfile::TempDir;

/// Options written as flags, such as `--null NA --mode replace`.
pub(crate) fn options(flags: &str) -> LoadOptions {
    let mut options = LoadOptions::default();
    for flag in flags.split("--").skip(1) {
        match flag.trim().split_once(' ').unwrap() {
            ("mode", value) => options.mode = value.parse().unwrap(),
            ("partition-by", value) => options.partition_by = value.parse().unwrap(),
            ("null", value) => options.null.push(value.to_owned()),
            ("types", value) => options.types = value.parse().unwrap(),
            ("delimiter", value) => options.delimiter = Some(value.parse().unwrap()),
            ("encoding", value) => options.encoding = Some(value.parse().unwrap()),
            ("date-order", value) => options.date_order = Some(value.parse().unwrap()),
            ("decimal-mark", value) => options.decimal_mark = Some(value.parse().unwrap()),
            ("skip-lines", value) => options.skip_lines = Some(value.parse().unwrap()),
            _ => panic!("unknown flag {flag}"),
        }
    }
    options
}

pub(crate) fn table() -> TableName {
    "shop.sales".parse().unwrap()
}

pub(crate) struct Fixture {
    folder: TempDir,
    pub(crate) lake: Lake,
}

impl Fixture {
    pub(crate) async fn new() -> Self {
        let folder = TempDir::new().unwrap();
        let lake = Lake::open(&CatalogConfig::in_folder(folder.path())).await.unwrap();
        Self { folder, lake }
    }

    /// Saves the contents as `file1`, `file2` and so on.
    pub(crate) fn save(&self, contents: &[impl AsRef<[u8]>]) -> Vec<PathBuf> {
        let save = |(number, content): (u8, _)| {
            let path = self.folder.path().join(format!("file{number}"));
            std::fs::write(&path, content).unwrap();
            path
        };
        (1..).zip(contents).map(save).collect()
    }

    pub(crate) async fn load(
        &self,
        contents: &[impl AsRef<[u8]>],
        flags: &str,
    ) -> Result<Loaded, Error> {
        load(&self.lake, &table(), &self.save(contents), &options(flags), |_| {}).await
    }

    /// Checks that the load fails with all these words, and changes nothing.
    pub(crate) async fn refuses(&self, contents: &[impl AsRef<[u8]>], flags: &str, words: &[&str]) {
        let before = self.lake.pin(&table()).await.ok();
        let Err(error) = self.load(contents, flags).await else {
            panic!("expected {words:?}, but loaded {:?}", self.contents().await);
        };
        let message = error.to_string();
        assert!(
            words.iter().all(|word| message.contains(word)),
            "expected {words:?} in: {message}"
        );
        assert_eq!(self.lake.pin(&table()).await.ok(), before);
    }

    /// The columns with their types, then the rows in order, with `|` between fields.
    pub(crate) async fn contents(&self) -> Vec<String> {
        let pin = self.lake.pin(&table()).await.unwrap();
        let scan = self.lake.open_pin(&pin).await.unwrap().scan().build().unwrap();
        let batches: Vec<_> = scan.to_arrow().await.unwrap().try_collect().await.unwrap();
        let mut lines = Vec::new();
        for batch in batches {
            for row in 0..batch.num_rows() {
                let field = |column: &dyn Array| match column.is_null(row) {
                    true => "NULL".to_owned(),
                    false => array_value_to_string(column, row).unwrap(),
                };
                lines.push(
                    Vec::from_iter(batch.columns().iter().map(|column| field(column))).join("|"),
                );
            }
        }
        lines.sort();
        let columns =
            pin.schema.columns.iter().map(|column| format!("{} {}", column.name, column.ty));
        lines.insert(0, Vec::from_iter(columns).join("|"));
        lines
    }
}

/// What a new table holds after one file is loaded.
pub(crate) async fn loaded(content: impl AsRef<[u8]>, flags: &str) -> Vec<String> {
    let fixture = Fixture::new().await;
    if let Err(error) = fixture.load(&[&content], flags).await {
        panic!("{error}\n{}", content.as_ref().escape_ascii());
    }
    fixture.contents().await
}

pub(crate) async fn refused(content: impl AsRef<[u8]>, flags: &str, words: &[&str]) {
    Fixture::new().await.refuses(&[content], flags, words).await;
}
