//! Parquet, of which only the columns that are needed are decoded.

use super::{Body, Jobs, SAMPLE_ROWS, Table, Wanted, descend, outline_of, slices};
use crate::io::limits;
use anyhow::{Result, anyhow, ensure};
use polars::{io::parquet::metadata::FileMetadataRef, prelude::*};
use std::io::Cursor;

struct Parquet<'a> {
    bytes: &'a [u8],
    metadata: FileMetadataRef,
    schema: Arc<ArrowSchema>,
    /// Each column's name, and then those of the structs' fields that lead to it.
    paths: Vec<Vec<String>>,
}

pub fn open(bytes: &[u8]) -> Result<Table<'_>> {
    let mut reader = ParquetReader::new(Cursor::new(bytes));
    let metadata = reader.get_metadata().map_err(|error| anyhow!("it is damaged Parquet: {error}"))?.clone();
    let schema = reader.schema()?;
    limits::rows(metadata.num_rows)?;
    limits::bytes(metadata.row_groups.iter().map(|group| group.total_byte_size() as u64).sum())?;
    let paths = schema.iter_values().flat_map(paths_under).collect();
    let file = Parquet { bytes, metadata, schema, paths };
    let names = file.paths.iter().map(|path| path.join(".")).collect();
    let outline = outline_of(names, |column| file.decode(&[column], SAMPLE_ROWS).ok()?.pop())?;
    Ok(Table::new(outline, "Parquet".into(), file))
}

fn paths_under(field: &ArrowField) -> Vec<Vec<String>> {
    let inner = match field.dtype() {
        ArrowDataType::Struct(fields) => fields.iter().flat_map(paths_under).collect(),
        _ => vec![Vec::new()],
    };
    inner.into_iter().map(|inner| [vec![field.name.to_string()], inner].concat()).collect()
}

/// polars panics on the types that this build leaves out, none of which can be an id, a rating or a time.
fn is_readable(kind: &ArrowDataType) -> bool {
    use ArrowDataType::*;
    match kind {
        Struct(fields) => fields.iter().all(|field| is_readable(field.dtype())),
        List(field) | LargeList(field) => is_readable(field.dtype()),
        Map(..) | FixedSizeList(..) | Float16 | Time32(_) | Time64(_) | Duration(_) | Interval(_) | Decimal256(..) => {
            false
        }
        _ => true,
    }
}

impl Parquet<'_> {
    fn decode(&self, columns: &[usize], most_rows: usize) -> Result<Vec<Column>> {
        let rows = most_rows.min(self.metadata.num_rows);
        let names = PlIndexSet::from_iter(columns.iter().map(|&column| self.paths[column][0].clone()));
        for name in &names {
            let kind = self.schema.try_get(name)?.dtype();
            ensure!(is_readable(kind), "`{name}` is of type {kind:?}: save it as text or numbers");
        }
        // Text takes 16 bytes a cell, and the indexed rows take as much again.
        limits::memory(32.0 * rows as f64 * names.len() as f64)?;
        let mut reader = ParquetReader::new(Cursor::new(self.bytes));
        reader.set_metadata(self.metadata.clone());
        let frame = reader.with_columns(Some(names.into_iter().collect())).with_slice(Some((0, rows))).finish()?;
        columns.iter().map(|&column| descend(&frame, &self.paths[column])).collect()
    }
}

impl Body for Parquet<'_> {
    fn jobs<'a>(&'a self, wanted: &'a [Wanted], _: usize) -> Result<Jobs<'a>> {
        let columns: Vec<usize> = wanted.iter().map(|(column, _)| *column).collect();
        self.decode(&columns, usize::MAX).map(slices)
    }
}
