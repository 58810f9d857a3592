//! Reads CSV and Parquet files, as people save them, into Iceberg tables.
