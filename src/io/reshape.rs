//! Tables with a row for each user, melted into a row for each user and item.

use super::{
    columns::Outline,
    names,
    options::ReadOptions,
    table::{Batch, Places},
    values::{self, as_text, number},
};
use anyhow::{Result, ensure};
use polars::prelude::*;

/// Refuses a table whose rows would be misread as one user and one item each.
pub fn check_is_long(outline: &Outline, options: &ReadOptions) -> Result<()> {
    let is_settled = options.layout.is_some() || options.item_column.is_some() || options.rating_column.is_some();
    if is_settled || outline.width < 2 {
        return Ok(());
    }
    let item = outline.find(&names::ITEM).unwrap_or(1);
    let holds_lists = outline.width == 2 && outline.mostly(item, |cell| cell.starts_with('[') && cell.ends_with(']'));
    let has_row_per_user = outline.sample.len() > 2 && outline.is_distinct(0);
    let has_gaps = outline.sample.iter().any(|row| row[..row.len() - 1].contains(&String::new()));
    let has_lines_of_items = outline.is_ragged() && has_row_per_user && !has_gaps;
    ensure!(
        !holds_lists && !has_lines_of_items,
        "each row seems to hold a user and then several items: pass --layout adjacency, or else --layout long"
    );
    let is_value = |cell: &str| number(cell).is_some() || values::is_missing(cell);
    let holds_values = |column: usize| outline.cells(column).all(is_value) && !outline.holds_times(column);
    let is_numbers = outline.names.is_none() && outline.width > 3 && (1..outline.width).all(holds_values);
    let has_odd_items = outline.cells(1).count() < outline.sample.len() || !is_whole(outline, 1);
    let largest = |column: usize| outline.cells(column).filter_map(number).fold(0.0, f32::max);
    let has_like_columns = has_row_per_user && largest(1) <= 2.0 * largest(2) && largest(3) <= 5.0 * largest(2);
    ensure!(
        !is_numbers || !(outline.width > 5 || has_like_columns || has_odd_items),
        "it seems to be a matrix with a row for each user and a column for each item: pass --layout wide, or \
         --layout adjacency if the numbers are items, or else --layout long"
    );
    Ok(())
}

fn is_whole(outline: &Outline, column: usize) -> bool {
    outline.cells(column).filter_map(number).all(|value| value.fract() == 0.0)
}

/// The columns of a users × items matrix.
pub struct Matrix {
    /// Without one, a user's id is the number of their line.
    pub user: Option<usize>,
    pub first_item: usize,
}

impl Matrix {
    pub fn find(outline: &Outline, options: &ReadOptions) -> Result<Self> {
        ensure!(outline.width > 1, "it has one column: --separator names what is between fields");
        if let Some(chosen) = &options.user_column {
            let user = outline.given(chosen)?;
            return Ok(Self { user, first_item: user.map_or(0, |column| column + 1) });
        }
        let is_named = outline.names.is_some() && (outline.name(0).is_empty() || names::USER.has(outline.name(0)));
        let has_words = outline.mostly(0, |cell| number(cell).is_none() && !values::is_missing(cell));
        if is_named || has_words || (is_whole(outline, 0) && outline.is_distinct(0)) {
            return Ok(Self { user: Some(0), first_item: 1 });
        }
        // Jester's first column counts each user's ratings: whole numbers beside fractions.
        let is_tally = is_whole(outline, 0) && (1..outline.width).all(|column| !is_whole(outline, column));
        Ok(Self { user: None, first_item: is_tally.into() })
    }

    /// A batch of every column becomes one of user, item and rating, for the cells that are filled.
    pub fn melt(&self, batch: &Batch, outline: &Outline) -> Result<Batch> {
        let columns = batch.columns.iter().map(as_text).collect::<Result<Vec<_>>>()?;
        let name = |column: usize| match &outline.names {
            Some(names) => names[column].clone(),
            None => (column + 1 - self.first_item).to_string(),
        };
        let items: Vec<String> = (self.first_item..outline.width).map(name).collect();
        let mut melted = Melted::default();
        for row in 0..columns[0].len() {
            let number = batch.places.number(row);
            let user = self.user.map_or_else(|| number.to_string(), |at| values::trimmed(columns[at].get(row)).into());
            let ratings = columns[self.first_item..].iter().map(|column| values::trimmed(column.get(row)));
            for (item, rating) in items.iter().zip(ratings).filter(|(_, rating)| !values::is_missing(rating)) {
                melted.push(number, [&user, item, rating]);
            }
        }
        Ok(melted.finish(batch))
    }
}

/// A batch whose rows each hold a user and then their items becomes one of user and item.
pub fn melt_adjacency(batch: &Batch) -> Result<Batch> {
    let columns = batch.columns.iter().map(as_text).collect::<Result<Vec<_>>>()?;
    let mut melted = Melted::default();
    for row in 0..columns[0].len() {
        let cells = columns.iter().map(|column| values::trimmed(column.get(row)));
        let mut ids: Vec<&str> = cells.flat_map(values::members).collect();
        // `ann 1 2 3` and `ann,1 2 3` are split on spaces too, but not `ann,whole milk`.
        let is_code = |word: &str| word.contains(|letter: char| letter.is_ascii_digit());
        if ids.len() == 1 || (ids.len() == 2 && ids[1].split(' ').all(is_code)) {
            ids = ids.iter().flat_map(|words| words.split_whitespace()).collect();
        }
        for item in ids.iter().skip(1) {
            melted.push(batch.places.number(row), [ids[0].trim_end_matches(':'), item.trim_matches('"'), ""]);
        }
    }
    Ok(melted.finish(batch))
}

struct Melted {
    columns: [StringChunkedBuilder; 3],
    numbers: Vec<usize>,
}

impl Default for Melted {
    fn default() -> Self {
        Self { columns: std::array::from_fn(|_| StringChunkedBuilder::new("".into(), 0)), numbers: Vec::new() }
    }
}

impl Melted {
    fn push(&mut self, number: usize, cells: [&str; 3]) {
        self.columns.iter_mut().zip(cells).for_each(|(column, cell)| column.append_value(cell));
        self.numbers.push(number);
    }

    fn finish(self, source: &Batch) -> Batch {
        let columns = self.columns.map(|column| column.finish().into_column()).into();
        Batch { columns, places: Places::listed(source.places.unit, self.numbers) }
    }
}
