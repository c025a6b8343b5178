//! A table's columns and first rows, and finding a column by its name.

use super::{
    names::{self, Names},
    options::ReadOptions,
    times, values,
};
use anyhow::{Context, Result, bail, ensure};
use std::collections::HashSet;

/// The names of a table's columns, if it has a header, and its first rows.
pub struct Outline {
    pub names: Option<Vec<String>>,
    pub width: usize,
    pub sample: Vec<Vec<String>>,
}

impl Outline {
    /// A column's name, or nothing.
    pub fn name(&self, column: usize) -> &str {
        self.names.as_ref().map_or("", |names| &names[column])
    }

    pub fn label(&self, column: usize) -> String {
        self.names.as_ref().map_or_else(|| format!("column {}", column + 1), |names| format!("`{}`", names[column]))
    }

    pub fn listing(&self) -> String {
        const MOST_LISTED: usize = 20;
        let labels = Vec::from_iter((0..self.width.min(MOST_LISTED)).map(|column| self.label(column))).join(", ");
        if self.width > MOST_LISTED { labels + " and more" } else { labels }
    }

    /// A column's sampled cells that are not empty.
    pub fn cells(&self, column: usize) -> impl Iterator<Item = &str> {
        self.sample.iter().filter_map(move |row| row.get(column)).map(String::as_str).filter(|cell| !cell.is_empty())
    }

    /// Whether most sampled cells of a column pass the test.
    pub fn mostly(&self, column: usize, test: impl Fn(&str) -> bool) -> bool {
        2 * self.cells(column).filter(|cell| test(cell)).count() > self.cells(column).count()
    }

    /// Whether no sampled cell of a column repeats.
    pub fn is_distinct(&self, column: usize) -> bool {
        self.cells(column).collect::<HashSet<_>>().len() == self.sample.len()
    }

    pub fn holds_times(&self, column: usize) -> bool {
        self.mostly(column, |cell| {
            values::number(cell).map_or_else(|| times::time(cell).is_some(), |number| number > 1e7)
        })
    }

    /// Whether the rows have no header and many lengths.
    pub fn is_ragged(&self) -> bool {
        let lengths = self.sample.iter().map(|row| row.iter().filter(|cell| !cell.is_empty()).count());
        self.names.is_none() && lengths.collect::<HashSet<_>>().len() > 2
    }

    /// The columns with a usual name, the most telling first, each with its rank.
    pub fn ranked(&self, usual: &Names) -> Vec<(usize, usize)> {
        let names = self.names.iter().flatten().enumerate();
        let mut ranked: Vec<_> = names.filter_map(|(column, name)| Some((usual.rank(name)?, column))).collect();
        ranked.sort_unstable();
        ranked
    }

    /// The first column with the most telling name.
    pub fn find(&self, usual: &Names) -> Option<usize> {
        self.ranked(usual).first().map(|&(_, column)| column)
    }

    /// The column that an option gives by name or position; `None` for `none`.
    pub fn given(&self, chosen: &str) -> Result<Option<usize>> {
        if chosen == "none" {
            return Ok(None);
        }
        let names = || self.names.iter().flatten();
        let exact = names().position(|name| name == chosen);
        let similar = || names().position(|name| !name.is_empty() && names::simplify(name) == names::simplify(chosen));
        let numbered = || chosen.parse::<usize>().ok()?.checked_sub(1).filter(|&column| column < self.width);
        let found = exact.or_else(numbered).or_else(similar);
        found.map(Some).with_context(|| format!("there is no column `{chosen}`; the columns are {}", self.listing()))
    }

    /// The column that `--ROLE-column` gives, or else the one with the most telling name.
    pub fn choose(&self, chosen: &Option<String>, usual: &Names, role: &str) -> Result<Option<usize>> {
        chosen.as_ref().map_or_else(|| self.best_of(&self.ranked(usual), role), |chosen| self.given(chosen))
    }

    /// The first of some ranked columns, unless another is as good.
    pub fn best_of(&self, ranked: &[(usize, usize)], role: &str) -> Result<Option<usize>> {
        match *ranked {
            [(best, first), (next, second), ..] if best == next => bail!(
                "both {} and {} may be the {role}: pass --{role}-column {} or --{role}-column {}",
                self.label(first),
                self.label(second),
                first + 1,
                second + 1
            ),
            _ => Ok(ranked.first().map(|&(_, column)| column)),
        }
    }

    /// The user and item columns.
    pub fn pair(&self, options: &ReadOptions) -> Result<(usize, usize)> {
        ensure!(
            self.width > 1,
            "it has one column, and a user and an item are needed: --separator names what is between fields, \
             and --layout adjacency reads a user and then their items on each line"
        );
        let by_position = |column| self.names.is_none().then_some(column);
        let missing = |role| {
            let remedy = "each rating needs a row of its own, unless you pass --layout wide";
            format!("there is no {role} column among {}: name it with --{role}-column ({remedy})", self.listing())
        };
        let user = self.choose(&options.user_column, &names::USER, "user")?;
        let user = user.or(by_position(0)).with_context(|| missing("user"))?;
        let item = match self.choose(&options.item_column, &names::ITEM, "item")? {
            Some(item) => Some(item),
            None => self.item_without_id(user)?,
        };
        let item = item.or(by_position(1)).with_context(|| missing("item"))?;
        if options.item_column.is_none() {
            self.check_is_item(item)?;
        }
        ensure!(user != item, "{} cannot be both user and item: set --user-column and --item-column", self.label(user));
        Ok((user, item))
    }

    fn check_is_item(&self, item: usize) -> Result<()> {
        let is_date = |cell: &str| cell.len() > 7 && values::number(cell).is_none() && times::time(cell).is_some();
        ensure!(
            self.names.is_some() || !self.mostly(item, is_date),
            "it has no header, and column 2 holds dates, not items: name the columns with --item-column, --rating-column and --time-column"
        );
        // In a shop's export, `item_id` often numbers an order's lines.
        let ranked = self.ranked(&names::ITEM);
        let product =
            ranked.iter().find(|&&(_, column)| names::simplify(self.name(column)) == "productid" && column != item);
        match product.filter(|_| self.find(&names::ORDER).is_some()) {
            Some(&(_, product)) => self.best_of(&[(0, item), (0, product)], "item").map(drop),
            None => Ok(()),
        }
    }

    /// A title, or else an artist or a series. An artist's id beside a title may be either.
    fn item_without_id(&self, user: usize) -> Result<Option<usize>> {
        let title = self.find(&names::TITLE).filter(|&column| column != user);
        let ranked: Vec<_> = title.map(|column| (0, column)).into_iter().chain(self.ranked(&names::GROUP)).collect();
        self.best_of(&ranked, "item")
    }
}
