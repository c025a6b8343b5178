//! Which column holds what.

use super::values;
use anyhow::{Context, Result, bail, ensure};
use std::path::PathBuf;

/// How to read a table where the file alone does not say. A column is a name, or a position from 1.
#[derive(Clone, Debug, Default)]
pub struct ReadOptions {
    /// A file of titles and genres.
    pub items: Option<PathBuf>,
    /// The text between fields; `tab` and `space` are understood.
    pub separator: Option<String>,
    /// Whether the first row is a header.
    pub header: Option<bool>,
    /// The column of user ids.
    pub user_column: Option<String>,
    /// The column of item ids.
    pub item_column: Option<String>,
    /// The column of ratings, or `none` to read every row as a click.
    pub rating_column: Option<String>,
    /// The column of times, or `none`.
    pub time_column: Option<String>,
}

// Usual names, lower case and without punctuation, the most telling first. Each may end in `id`.
pub const USER: &str = "user customer reviewer member person visitor viewer reader player account client rater \
    username profile profilename uid usuario utilisateur benutzer nutzer kunde";
pub const ITEM: &str = "item movie anime seriesanimedb book product film song track artist game show series article \
    business recipe joke video content isbn isbn13 parentasin asin sku mal iid artikel produkt";
pub const TITLE: &str = "title name seriestitle movietitle animetitle booktitle itemtitle itemname productname \
    moviename titel titre titulo";
pub const RATING: &str = "rating userrating myrating yourrating myscore userscore bookrating movierating ratings score \
    stars starrating overall rate vote grade bewertung note nota";
pub const TIME: &str = "timestamp time unixreviewtime unixtime datetime date ts ratedat createdat updatedat daterated \
    ratingdate reviewdate reviewtime datum";
pub const GENRES: &str = "genres genre categories category tags";
const PLAYS: &str = "plays playcount count listens listencount clicks views purchases quantity weight hours playtime";

fn simplify(name: &str) -> String {
    deunicode::deunicode(name).chars().filter(char::is_ascii_alphanumeric).collect::<String>().to_lowercase()
}

/// The column with the most telling of `usual` names. `user_id` is more telling than `user`.
pub fn find(names: &[String], usual: &str) -> Option<usize> {
    let names: Vec<String> = names.iter().map(|name| simplify(name)).collect();
    let position = |word: &str, ending: &str| names.iter().position(|name| name.strip_suffix(ending) == Some(word));
    let words = || usual.split_whitespace();
    words().find_map(|word| position(word, "id")).or_else(|| words().find_map(|word| position(word, "")))
}

/// How many of the roles that we know these names fill.
pub fn known_names(names: &[String], options: &ReadOptions) -> usize {
    let chosen = [&options.user_column, &options.item_column, &options.rating_column, &options.time_column];
    let given = chosen.into_iter().flatten().filter(|name| name.parse::<usize>().is_err() && names.contains(name));
    [USER, ITEM, TITLE, RATING, TIME, GENRES, PLAYS].iter().filter(|usual| find(names, usual).is_some()).count()
        + given.count()
}

/// The names of a table's columns, if it has a header, and its first rows.
pub struct Outline {
    pub names: Option<Vec<String>>,
    pub width: usize,
    pub sample: Vec<Vec<String>>,
}

/// The columns of a ratings table.
#[derive(Clone, Copy)]
pub struct Roles {
    pub user: usize,
    pub item: usize,
    pub rating: Option<usize>,
    pub time: Option<usize>,
}

impl Outline {
    pub fn find(&self, usual: &str) -> Option<usize> {
        find(self.names.as_ref()?, usual)
    }

    pub fn label(&self, column: usize) -> String {
        self.names.as_ref().map_or_else(|| format!("column {}", column + 1), |names| format!("`{}`", names[column]))
    }

    fn listing(&self) -> String {
        (0..self.width).map(|column| self.label(column)).collect::<Vec<_>>().join(", ")
    }

    fn cells(&self, column: usize) -> impl Iterator<Item = &str> {
        self.sample.iter().filter_map(move |row| row.get(column)).map(String::as_str).filter(|cell| !cell.is_empty())
    }

    /// Whether most sampled cells of a column pass the test.
    fn mostly(&self, column: usize, test: impl Fn(&str) -> bool) -> bool {
        2 * self.cells(column).filter(|cell| test(cell)).count() > self.cells(column).count()
    }

    pub fn holds_times(&self, column: usize) -> bool {
        self.mostly(column, |cell| {
            values::number(cell).map_or_else(|| values::time(cell).is_some(), |number| number > 1e7)
        })
    }

    /// The column that an option names, or else the one with a usual name.
    pub fn choose(&self, chosen: &Option<String>, usual: &str) -> Result<Option<usize>> {
        let Some(chosen) = chosen else {
            let found = self.find(usual);
            if let (Some(names), Some(column)) = (&self.names, found) {
                let twins = names.iter().filter(|name| simplify(name) == simplify(&names[column])).count();
                ensure!(
                    twins == 1,
                    "{twins} columns are called {}: choose one by its position, as in --rating-column 3",
                    self.label(column)
                );
            }
            return Ok(found);
        };
        if chosen == "none" {
            return Ok(None);
        }
        let named = self.names.iter().flatten().position(|name| name.to_lowercase() == chosen.to_lowercase());
        let numbered = || chosen.parse::<usize>().ok()?.checked_sub(1).filter(|&column| column < self.width);
        named
            .or_else(numbered)
            .map(Some)
            .with_context(|| format!("there is no column `{chosen}`; the columns are {}", self.listing()))
    }

    /// The user and item columns.
    pub fn pair(&self, options: &ReadOptions) -> Result<(usize, usize)> {
        ensure!(
            self.width > 1,
            "it has one column, and a user and an item are needed; --separator names what is between fields"
        );
        let by_position = |column| self.names.is_none().then_some(column);
        let missing = |role| {
            format!(
                "there is no {role} column among {}: name it with --{role}-column (each rating needs a row of its own)",
                self.listing()
            )
        };
        let user = self.choose(&options.user_column, USER)?.or(by_position(0)).with_context(|| missing("user"))?;
        let titled = self.find(TITLE).filter(|&column| column != user);
        let item =
            self.choose(&options.item_column, ITEM)?.or(titled).or(by_position(1)).with_context(|| missing("item"))?;
        ensure!(user != item, "{} cannot be both user and item: set --user-column and --item-column", self.label(user));
        Ok((user, item))
    }

    /// The rating column, if any. A column of numbers under an unknown name is never passed over in silence.
    pub fn rating(&self, options: &ReadOptions, taken: &[Option<usize>]) -> Result<Option<usize>> {
        let rating = self.choose(&options.rating_column, RATING)?;
        if rating.is_some() || options.rating_column.is_some() {
            return Ok(rating);
        }
        let mut spare = (0..self.width).filter(|&column| !taken.contains(&Some(column)) && !self.holds_times(column));
        let Some(names) = &self.names else { return Ok(spare.find(|&column| self.cells(column).next().is_some())) };
        let is_label =
            |name: String| name.is_empty() || name.ends_with("id") || ["index", "year", "unnamed0"].contains(&&*name);
        let may_be_ratings = |&column: &usize| {
            let is_other = is_label(simplify(&names[column])) || find(&names[column..=column], PLAYS).is_some();
            !is_other && self.mostly(column, |cell| values::number(cell).or(values::verdict(cell)).is_some())
        };
        match spare.find(may_be_ratings) {
            None => Ok(None),
            Some(column) => bail!(
                "there is no rating column, but {} may hold ratings: pass --rating-column {}, or --rating-column none to read clicks",
                self.label(column),
                column + 1
            ),
        }
    }

    pub fn roles(&self, options: &ReadOptions) -> Result<Roles> {
        let (user, item) = self.pair(options)?;
        let mut time = self.choose(&options.time_column, TIME)?;
        let rating = self.rating(options, &[Some(user), Some(item), time])?;
        if self.names.is_none() && options.time_column.is_none() {
            let is_spare = |column: usize| ![Some(user), Some(item), rating].contains(&Some(column));
            let fourth = |column: usize| column == 3 && self.mostly(column, |cell| values::time(cell).is_some());
            time = (0..self.width).find(|&column| is_spare(column) && (self.holds_times(column) || fourth(column)));
        }
        Ok(Roles { user, item, rating, time })
    }
}
