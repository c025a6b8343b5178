//! Vectors of the caller's own in a titles file: one column of lists, or a column for each number.

use crate::io::{
    columns::Outline,
    names::{self, Names},
    values,
};
use anyhow::{Context, Result, bail, ensure};
use std::{collections::BTreeMap, sync::Arc};

static LIST: Names = Names::new(&[".*(vector|embedding)s?|vec|emb"]);
/// As in `f0`, which `export` writes, or a bare `0` from pandas.
static NUMBERED: Names = Names::new(&["(.*vector|.*embedding|vec|emb|dim|feature|factor|f|v|e|x|)[0-9]+"]);

/// Reads each row's vector, and holds them all to one length.
pub struct VectorReader {
    pub columns: Vec<usize>,
    /// Of the first vector.
    pub length: Option<usize>,
}

impl VectorReader {
    pub fn new(outline: &Outline) -> Result<Self> {
        let holds_numbers =
            |column: usize| !outline.mostly(column, |cell| !values::is_missing(cell) && numbers(&[cell]).is_err());
        let mut families: BTreeMap<String, Vec<usize>> = BTreeMap::new();
        for (_, column) in outline.ranked(&NUMBERED) {
            let name = names::simplify(outline.name(column));
            families
                .entry(name.trim_end_matches(|letter: char| letter.is_ascii_digit()).into())
                .or_default()
                .push(column);
        }
        families.retain(|_, columns| columns.len() > 1 && columns.iter().all(|&column| holds_numbers(column)));
        let lists = outline.ranked(&LIST).into_iter().filter(|&(_, column)| holds_numbers(column));
        let mut readings = lists.map(|(_, column)| vec![column]).chain(families.into_values());
        let columns = readings.next().unwrap_or_default();
        if let Some(rival) = readings.next() {
            let [first, second] = [columns[0], rival[0]].map(|column| outline.label(column));
            bail!("both {first} and {second} may hold the items' vectors: remove or rename one");
        }
        Ok(Self { columns, length: None })
    }

    /// Takes a row's cells in `columns`. An item may have no vector.
    pub fn read(&mut self, cells: &[&str]) -> Result<Arc<[f32]>> {
        if cells.iter().all(|cell| values::is_missing(cell)) {
            return Ok(Arc::default());
        }
        let vector = numbers(cells)?;
        if !vector.is_empty() {
            let length = *self.length.get_or_insert(vector.len());
            ensure!(vector.len() == length, "its vector has {} number(s), and the first had {length}", vector.len());
        }
        Ok(vector.into())
    }
}

/// Each of several cells is a number, and a lone cell is a list of them.
fn numbers(cells: &[&str]) -> Result<Vec<f32>> {
    let number = |text: &str| values::number(text).with_context(|| format!("`{text}` in its vector is not a number"));
    let [list] = cells else { return cells.iter().copied().map(number).collect() };
    let is_between = |letter: char| letter.is_whitespace() || ",;|[](){}".contains(letter);
    list.split(is_between).filter(|text| !text.is_empty()).map(number).collect()
}
