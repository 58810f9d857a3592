//! Which of a table's files a change removes.

use std::collections::HashSet;
use std::sync::Arc;

use iceberg::spec::{
    DataContentType, DataFile, Datum, ManifestFile, PartitionField, PartitionSpec,
    PrimitiveLiteral, PrimitiveType, Transform,
};
use iceberg::transform::create_transform_function;

use super::Target;
use crate::files::{PartitionKey, StoredFile, partition_key, widened};
use crate::write::day_of;
use crate::{Error, Result};

/// Mostly a rule rather than a list of files, so that it can be applied again after losing a race.
pub(crate) enum Removal {
    Nothing,
    Everything,
    Partitions(HashSet<PartitionKey>),
    Files(Chosen),
}

/// Data files of one snapshot.
#[derive(Clone, Default)]
pub(crate) struct Chosen {
    paths: HashSet<String>,
    manifests: HashSet<Arc<str>>,
}

impl Chosen {
    pub(crate) fn extend(&mut self, files: &[StoredFile]) {
        self.paths.extend(files.iter().map(|file| file.entry.file_path().to_owned()));
        self.manifests.extend(files.iter().filter_map(|file| file.manifest.clone()));
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.paths.is_empty()
    }

    pub(super) fn are_among(&self, paths: &HashSet<String>) -> bool {
        self.paths.is_subset(paths)
    }
}

impl Removal {
    /// Removes the partitions that these files are in.
    pub(crate) fn partitions_of(files: &[DataFile]) -> Self {
        Self::Partitions(files.iter().map(partition_key).collect())
    }

    /// Whether the manifest must be read to tell which of its files go.
    pub(super) fn may_reach(&self, manifest: &ManifestFile) -> bool {
        match self {
            Self::Nothing => false,
            Self::Everything | Self::Partitions(_) => true,
            Self::Files(chosen) => chosen.manifests.contains(manifest.manifest_path.as_str()),
        }
    }

    /// Whether a live file, written under `spec`, goes. Fails if only some of its rows might have to.
    pub(crate) fn removes(
        &self,
        file: &DataFile,
        spec: &PartitionSpec,
        target: &Target,
    ) -> Result<bool> {
        let keys = match self {
            Self::Nothing => return Ok(false),
            Self::Everything => return Ok(true),
            Self::Files(chosen) => return Ok(chosen.paths.contains(file.file_path())),
            Self::Partitions(keys) => keys,
        };
        if spec.spec_id() == target.spec().spec_id() {
            return Ok(keys.contains(&partition_key(file)));
        }
        if file.content_type() != DataContentType::Data {
            // It may apply to files that stay, and cannot apply to the new ones, which are later.
            return Ok(false);
        }

        let spans: Vec<_> =
            target.spec().fields().iter().map(|field| Span::of(file, spec, field)).collect();
        if let Some(only) = spans.iter().map(Span::only_value).collect::<Option<PartitionKey>>() {
            return Ok(keys.contains(&only));
        }
        let may_hold = |key: &PartitionKey| {
            spans.iter().zip(key).all(|(span, value)| span.may_hold(value.as_ref()))
        };
        if keys.iter().any(may_hold) {
            let reason = format!(
                "{} was written under an earlier partitioning, and may hold rows both inside and outside \
                 the partitions to replace; rewrite the table's old files, or use the mode `replace`",
                file.file_path()
            );
            return Err(Error::refused(&target.name, reason));
        }
        Ok(false)
    }
}

/// The values that one partition field may have for the rows of a file written without it.
enum Span {
    Only(Option<PrimitiveLiteral>),
    Between { low: PrimitiveLiteral, high: PrimitiveLiteral, or_null: bool },
    Unknown,
}

impl Span {
    fn of(file: &DataFile, spec: &PartitionSpec, field: &PartitionField) -> Self {
        let same = |old: &PartitionField| {
            (old.source_id, old.transform) == (field.source_id, field.transform)
        };
        if let Some(value) = spec
            .fields()
            .iter()
            .zip(partition_key(file))
            .find_map(|(old, value)| same(old).then_some(value))
        {
            return Self::Only(value);
        }
        let nulls = file.null_value_counts().get(&field.source_id).copied();
        if field.transform == Transform::Void || nulls == Some(file.record_count()) {
            return Self::Only(None);
        }
        let bounds =
            (file.lower_bounds().get(&field.source_id), file.upper_bounds().get(&field.source_id));
        let (Some(lower), Some(upper)) = bounds else {
            return Self::Unknown;
        };
        // Bounds leave out NaN, and say nothing of the buckets between them.
        let is_float = matches!(lower.data_type(), PrimitiveType::Float | PrimitiveType::Double);
        if is_float || !(field.transform.preserves_order() || lower == upper) {
            return Self::Unknown;
        }
        match (apply(field.transform, lower), apply(field.transform, upper)) {
            (Some(low), Some(high)) if low == high && nulls == Some(0) => Self::Only(Some(low)),
            (Some(low), Some(high)) => Self::Between { low, high, or_null: nulls != Some(0) },
            _ => Self::Unknown,
        }
    }

    fn only_value(&self) -> Option<Option<PrimitiveLiteral>> {
        match self {
            Self::Only(value) => Some(value.clone()),
            Self::Between { .. } | Self::Unknown => None,
        }
    }

    fn may_hold(&self, value: Option<&PrimitiveLiteral>) -> bool {
        match self {
            Self::Only(only) => only.as_ref() == value,
            Self::Between { low, high, or_null } => {
                value.map_or(*or_null, |value| low <= value && value <= high)
            }
            Self::Unknown => true,
        }
    }
}

fn apply(transform: Transform, bound: &Datum) -> Option<PrimitiveLiteral> {
    let value = match (transform, bound.data_type(), bound.literal()) {
        (
            Transform::Day,
            PrimitiveType::Timestamp | PrimitiveType::Timestamptz,
            PrimitiveLiteral::Long(micros),
        ) => Datum::date(day_of(*micros)),
        _ => create_transform_function(&transform).ok()?.transform_literal(bound).ok()??,
    };
    Some(widened(value.literal().clone()))
}
