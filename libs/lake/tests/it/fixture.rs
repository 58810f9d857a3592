//! A lake in a temporary folder, with a table `shop.sales` of `id`, `region` and `at`.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow::array::{AsArray, Int64Array, RecordBatch, StringArray};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Int64Type, TimeUnit};
use futures::{TryStreamExt, stream};
use iceberg::io::LocalFsStorageFactory;
use iceberg::spec::ManifestEntry;
use iceberg::table::Table;
use iceberg::{Catalog, CatalogBuilder, TableIdent};
use iceberg_catalog_sql::{SqlCatalog, SqlCatalogBuilder};
use noctua_lake::{
    CatalogConfig, Change, Committed, Error, Lake, Mode, Pin, Touched, WriteOptions,
};
use noctua_sql::TableName;
use tempfile::TempDir;

pub(crate) type Sale<'a> = (i64, Option<&'a str>, &'a str);

pub(crate) const JANUARY: &str = "2024-01-15T10:00:00";
pub(crate) const FEBRUARY: &str = "2024-02-15T10:00:00";
pub(crate) const MARCH: &str = "2024-03-15T10:00:00";

pub(crate) fn sales() -> TableName {
    "shop.sales".parse().unwrap()
}

pub(crate) fn batch(rows: &[Sale]) -> RecordBatch {
    let times = StringArray::from_iter_values(rows.iter().map(|row| row.2));
    RecordBatch::try_from_iter_with_nullable([
        ("id", Arc::new(Int64Array::from_iter_values(rows.iter().map(|row| row.0))) as _, true),
        ("region", Arc::new(StringArray::from_iter(rows.iter().map(|row| row.1))) as _, true),
        ("at", cast(&times, &DataType::Timestamp(TimeUnit::Microsecond, None)).unwrap(), true),
    ])
    .unwrap()
}

pub(crate) fn options(mode: Mode, partition_by: &str) -> WriteOptions {
    let partition_by =
        if partition_by.is_empty() { Default::default() } else { partition_by.parse().unwrap() };
    WriteOptions { mode, partition_by, ..WriteOptions::default() }
}

pub(crate) async fn write(
    lake: &Lake,
    options: WriteOptions,
    batch: RecordBatch,
) -> Result<Committed, Error> {
    lake.write(&sales(), options, &batch.schema(), stream::iter([Ok(batch.clone())])).await
}

/// The table's ids, in order.
pub(crate) async fn ids_of(table: &Table) -> Vec<i64> {
    let scan = table.scan().select(["id"]).build().unwrap();
    let batches: Vec<_> = scan.to_arrow().await.unwrap().try_collect().await.unwrap();
    let columns = batches.iter().map(|batch| cast(batch.column(0), &DataType::Int64).unwrap());
    let mut ids: Vec<_> =
        columns.flat_map(|column| column.as_primitive::<Int64Type>().values().to_vec()).collect();
    ids.sort_unstable();
    ids
}

/// As in `1..3 7..7 null`.
pub(crate) fn shown(values: &Touched) -> String {
    let end = |end: &Option<_>| end.as_ref().map(ToString::to_string).unwrap_or_default();
    let ranges = values.ranges().iter().map(|it| format!("{}..{}", end(&it.low), end(&it.high)));
    ranges.chain(values.has_nulls().then(|| "null".to_owned())).collect::<Vec<_>>().join(" ")
}

pub(crate) struct Fixture {
    pub(crate) folder: TempDir,
    pub(crate) config: CatalogConfig,
    pub(crate) lake: Lake,
}

impl Fixture {
    pub(crate) async fn new() -> Self {
        let folder = TempDir::new().unwrap();
        let config = CatalogConfig::in_folder(folder.path());
        let lake = Lake::open(&config).await.unwrap();
        Self { folder, config, lake }
    }

    pub(crate) async fn write(
        &self,
        mode: Mode,
        partition_by: &str,
        rows: &[Sale<'_>],
    ) -> Committed {
        write(&self.lake, options(mode, partition_by), batch(rows)).await.unwrap()
    }

    /// Appends to a table that is partitioned by month, unless it exists.
    pub(crate) async fn append(&self, rows: &[Sale<'_>]) -> Pin {
        let exists = self.lake.pin(&sales()).await.is_ok();
        self.write(Mode::Append, if exists { "" } else { "month(at)" }, rows).await.pin
    }

    pub(crate) async fn pin(&self) -> Pin {
        self.lake.pin(&sales()).await.unwrap()
    }

    pub(crate) async fn changes(&self, since: &Pin) -> Result<Change, Error> {
        self.lake.changes(&self.pin().await, since.position()).await
    }

    pub(crate) async fn compact(&self) -> Pin {
        self.lake.compact(&self.pin().await, u64::MAX).await.unwrap().unwrap().pin
    }

    /// The message of a write that must be refused, and leave no file behind.
    pub(crate) async fn refusal(&self, options: WriteOptions, batch: RecordBatch) -> String {
        let before = self.files();
        let error = write(&self.lake, options, batch).await.unwrap_err();
        assert!(matches!(error, Error::Refused { .. }), "{error}");
        assert_eq!(self.files(), before);
        error.to_string()
    }

    pub(crate) async fn catalog(&self) -> SqlCatalog {
        SqlCatalogBuilder::default()
            .uri(&self.config.uri)
            .warehouse_location(&self.config.warehouse)
            .with_storage_factory(Arc::new(LocalFsStorageFactory))
            .load("noctua", HashMap::new())
            .await
            .unwrap()
    }

    pub(crate) async fn table(&self) -> Table {
        let name = TableIdent::from_strs(["shop", "sales"]).unwrap();
        self.catalog().await.load_table(&name).await.unwrap()
    }

    pub(crate) async fn ids(&self) -> Vec<i64> {
        ids_of(&self.table().await).await
    }

    /// Every entry of the current snapshot's manifests.
    pub(crate) async fn entries(&self) -> Vec<Arc<ManifestEntry>> {
        let table = self.table().await;
        let list = table.manifest_list_reader(table.metadata().current_snapshot().unwrap());
        let mut entries = Vec::new();
        for manifest in list.load().await.unwrap().entries() {
            entries.extend(table.manifest_reader().read(manifest).await.unwrap().into_parts().0);
        }
        entries
    }

    pub(crate) async fn summary(&self, key: &str) -> String {
        let table = self.table().await;
        table.metadata().current_snapshot().unwrap().summary().additional_properties[key].clone()
    }

    /// Every file and folder in the warehouse.
    pub(crate) fn files(&self) -> Vec<PathBuf> {
        fn below(folder: &Path) -> Vec<PathBuf> {
            let entries =
                std::fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path());
            entries.flat_map(|path| below(&path).into_iter().chain([path])).collect()
        }
        let mut files = below(&self.folder.path().join("warehouse"));
        files.sort();
        files
    }
}
