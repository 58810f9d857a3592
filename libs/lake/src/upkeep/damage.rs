//! Tables that have lost files, and the way to be rid of one.

use noctua_sql::TableName;

use crate::{Error, Lake, Result};

impl Lake {
    /// Why a table cannot be read, if its metadata is unreadable, or a data file is missing or of
    /// another size than was written. It opens no data file. A table that does not exist has no damage.
    pub async fn damage(&self, name: &TableName) -> Result<Option<String>> {
        let look = async || match self.check_files(name).await {
            Err(error @ (Error::Unreadable { .. } | Error::Storage(_))) => {
                Ok(Some(error.to_string()))
            }
            outcome => outcome.map(|()| None),
        };
        if look().await?.is_none() {
            return Ok(None);
        }
        // Storage that is out of reach fails this too, and a passing fault is gone at a second look.
        self.file_io.exists(format!("{}/reachable", self.warehouse)).await?;
        look().await
    }

    async fn check_files(&self, name: &TableName) -> Result<()> {
        let Some(pin) = self.pin_exact(name).await? else { return Ok(()) };
        // A file that has gone may still be in this process's caches.
        let table = self.open_pin(&pin).await?;
        let list = pin.snapshot(&table)?.map(|snapshot| snapshot.manifest_list());
        for path in [pin.metadata_location.as_str()].into_iter().chain(list) {
            self.size_of(path).await?;
        }
        for file in self.all_files(&pin).await? {
            let (path, written) = (file.entry.file_path(), file.entry.file_size_in_bytes());
            let size = self.size_of(path).await?;
            if size != written {
                return Err(Error::unreadable(path, format!("it has {size} bytes, not {written}")));
            }
        }
        Ok(())
    }

    async fn size_of(&self, path: &str) -> Result<u64> {
        let found = self.file_io.new_input(path)?.metadata().await;
        Ok(found.map_err(|_| Error::unreadable(path, "it is missing"))?.size)
    }

    /// Takes a table out of the catalog without reading or deleting any of its files.
    pub async fn unregister(&self, name: &TableName) -> Result<()> {
        while let Some(entry) = self.catalog.find(name).await? {
            if self.catalog.remove(&entry).await? {
                break;
            }
        }
        Ok(())
    }
}
