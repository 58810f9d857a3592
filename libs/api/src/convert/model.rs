//! The model's files, faults and catalogue, and whom its policies are applied for.

use noctua_model::{DimensionEntry, Fault, MetricEntry, ModelFile, Viewer};

use super::{all, place};
use crate::{DuplicateKey, v1};

impl From<ModelFile> for v1::ModelFile {
    fn from(ModelFile { path, content }: ModelFile) -> Self {
        Self { path, content }
    }
}

impl From<v1::ModelFile> for ModelFile {
    fn from(v1::ModelFile { path, content }: v1::ModelFile) -> Self {
        Self { path, content }
    }
}

impl From<Fault> for v1::Fault {
    fn from(Fault { file, line, column, message, help }: Fault) -> Self {
        Self { file, line: place(line), column: place(column), message, help }
    }
}

impl From<v1::Fault> for Fault {
    fn from(v1::Fault { file, line, column, message, help }: v1::Fault) -> Self {
        Self { file, line: line as usize, column: column as usize, message, help }
    }
}

impl From<MetricEntry> for v1::Metric {
    fn from(
        MetricEntry { name, sql, description, owner, event_sources, synonyms }: MetricEntry,
    ) -> Self {
        Self { name, sql, description, owner, event_sources, synonyms, r#type: None }
    }
}

impl From<DimensionEntry> for v1::Dimension {
    fn from(
        DimensionEntry { name, description, owner, event_sources, synonyms }: DimensionEntry,
    ) -> Self {
        Self { name, description, owner, event_sources, synonyms, r#type: None }
    }
}

impl From<Viewer> for v1::Viewer {
    fn from(Viewer { claims, passthrough }: Viewer) -> Self {
        let claims = claims.into_iter().map(|(name, values)| v1::Claim { name, values });
        Self { claims: claims.collect(), passthrough }
    }
}

impl From<v1::Viewer> for Viewer {
    fn from(v1::Viewer { claims, passthrough }: v1::Viewer) -> Self {
        let claims = claims.into_iter().map(|claim| (claim.name, claim.values));
        Self { claims: claims.collect(), passthrough }
    }
}

impl From<DuplicateKey> for v1::DuplicateKey {
    fn from(
        DuplicateKey { dimension_source, tables, versioned, key, examples }: DuplicateKey,
    ) -> Self {
        let examples =
            examples.into_iter().map(|(values, rows)| v1::RepeatedKey { values, rows }).collect();
        Self { dimension_source, tables: all(tables), versioned, key, examples }
    }
}

impl From<v1::DuplicateKey> for DuplicateKey {
    fn from(duplicate: v1::DuplicateKey) -> Self {
        Self {
            dimension_source: duplicate.dimension_source,
            tables: all(duplicate.tables),
            versioned: duplicate.versioned,
            key: duplicate.key,
            examples: duplicate.examples.into_iter().map(|key| (key.values, key.rows)).collect(),
        }
    }
}
