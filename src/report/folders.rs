//! Split folders and exported embeddings.

use super::{Cell, Format, RowWriter};
use crate::{
    data::{
        catalogue::{Catalogue, Details},
        dataset::Dataset,
        parts::Parts,
        rows::Rows,
        training::Task,
    },
    io::{
        output::{Destination, inputs, ownership::Contents},
        times::UNKNOWN,
        values::shielded,
    },
    recommender::{Embeddings, Recommender},
};
use anyhow::Result;
use polars::prelude::ParquetWriter;
use std::{
    fs::File,
    io::{BufWriter, Write},
    path::Path,
};

// Nothing in a table says who wrote it, so only a manifest proves these.
const SPLIT: Contents = Contents { kind: "split", proves_itself: |_| false };
const EXPORT: Contents = Contents { kind: "export", proves_itself: |_| false };

fn write_csv<'a, Row: AsRef<[Cell<'a>]>>(
    path: &Path,
    columns: &[impl ToString],
    rows: impl Iterator<Item = Row>,
) -> Result<()> {
    let mut writer = RowWriter::new(File::create(path)?, Format::Csv, "", columns);
    for row in rows {
        writer.row(row.as_ref())?;
    }
    writer.finish()
}

/// With times and amounts, if the rows have them.
fn write_rows(path: &Path, data: &Dataset, rows: &Rows, has_ratings: bool) -> Result<()> {
    let users = rows.users();
    let items = rows.items();
    let ratings = has_ratings.then(|| rows.ratings());
    let amounts = rows.amounts();
    let times = rows.times();
    let number = |number: f32| if number.is_nan() { Cell::Empty } else { Cell::Score(number) };
    let time = |tick: i64| if tick == UNKNOWN { Cell::Empty } else { tick.to_string().into() };
    let cells = |row: usize| {
        let ids = [data.users().name(users[row]), data.items().ids.name(items[row])].map(Cell::from);
        let numbers = [ratings, amounts].into_iter().flatten().map(|column| number(column[row]));
        Vec::from_iter(ids.into_iter().chain(numbers).chain(times.map(|times| time(times[row]))))
    };
    let optional = [ratings.map(|_| "rating"), amounts.map(|_| "weight"), times.map(|_| "timestamp")];
    let columns = Vec::from_iter(["user", "item"].into_iter().chain(optional.into_iter().flatten()));
    write_csv(path, &columns, (0..rows.len()).map(cells))
}

/// Writes a split folder. Clicks have no rating column, so that no tool takes a low rating for one. With `force`, an earlier split is replaced.
pub fn write_split(data: &Dataset, task: Task, parts: &Parts, folder: &Path, force: bool) -> Result<()> {
    // Asked first, or the claim would suggest a --force that cannot help.
    inputs::ensure_outside(folder, &data.sources)?;
    Destination::claim(folder, &SPLIT, force)?.fill(&data.sources, |folder| {
        let items = data.items();
        for (stem, rows) in parts.files() {
            let has_ratings = task == Task::Rating || (stem.ends_with("seen") && data.has_ratings());
            write_rows(&folder.join(format!("{stem}.csv")), data, &rows.events(), has_ratings)?;
        }
        if items.details.is_empty() { Ok(()) } else { write_items(items, &folder.join("items.csv")) }
    })
}

fn write_items(items: &Catalogue, path: &Path) -> Result<()> {
    let has = |test: fn(&Details) -> bool| items.details.iter().any(test);
    let columns = ["item", "title", "genres", "type", "year", "description", "vector"];
    let is_written = [
        true,
        true,
        true,
        true,
        has(|details| details.year.is_some()),
        has(|details| !details.description.is_empty()),
        has(|details| !details.vector.is_empty()),
    ];
    let describe = |item: u32| {
        let details = items.details(item);
        let cells: [Cell; 7] = [
            items.ids.name(item).into(),
            details.title.as_str().into(),
            details.genres.join("|").into(),
            details.kind.as_str().into(),
            details.year.map_or(Cell::Empty, |year| year.to_string().into()),
            details.description.replace(['\n', '\r'], " ").into(),
            format!("{:?}", details.vector).into(),
        ];
        only(cells, is_written)
    };
    write_csv(path, &only(columns, is_written), (0..items.ids.len() as u32).map(describe))
}

fn only<Value, const COUNT: usize>(values: [Value; COUNT], is_kept: [bool; COUNT]) -> Vec<Value> {
    values.into_iter().zip(is_kept).filter_map(|(value, is_kept)| is_kept.then_some(value)).collect()
}

/// Writes a model's vectors as Parquet, as CSV, and as TSV for the embedding projector.
pub fn write_embeddings(recommender: &Recommender, folder: &Path, force: bool) -> Result<()> {
    let items = recommender.item_embeddings()?;
    Destination::claim(folder, &EXPORT, force)?.fill(&recommender.sources, |folder| {
        write_side(&items, "item", folder)?;
        recommender.user_embeddings().map_or(Ok(()), |users| write_side(&users, "user", folder))
    })
}

fn write_side(embeddings: &Embeddings, side: &str, folder: &Path) -> Result<()> {
    let mut frame = embeddings.frame()?;
    let rows = 0..embeddings.ids.len();
    ParquetWriter::new(File::create(folder.join(format!("{side}s.parquet")))?).finish(&mut frame)?;
    let labels =
        |row: usize| [embeddings.ids[row]].into_iter().chain(embeddings.titles.as_ref().map(|titles| titles[row]));
    let cells = |row: usize| {
        labels(row).map(Cell::from).chain(embeddings.vector(row).iter().copied().map(Cell::Score)).collect::<Vec<_>>()
    };
    write_csv(&folder.join(format!("{side}s.csv")), &frame.get_column_names(), rows.clone().map(cells))?;

    let create = |name: &str| File::create(folder.join(format!("{side}-{name}.tsv"))).map(BufWriter::new);
    let mut vectors = create("vectors")?;
    let mut metadata = create("metadata")?;
    // The projector wants a header only above two or more columns, and knows no quoting.
    if embeddings.titles.is_some() {
        writeln!(metadata, "item\ttitle")?;
    }
    for row in rows {
        writeln!(vectors, "{}", embeddings.vector(row).iter().map(f32::to_string).collect::<Vec<_>>().join("\t"))?;
        writeln!(
            metadata,
            "{}",
            labels(row).map(|label| shielded(label).replace(char::is_control, " ")).collect::<Vec<_>>().join("\t")
        )?;
    }
    Ok(vectors.flush().and(metadata.flush())?)
}
