//! Which of a folder's tables are its ratings, its titles, or the parts of a split.

use super::{
    bundle::{Bundle, Entry},
    signal::NOT_LIKED,
};
use anyhow::{Result, bail, ensure};
use std::path::{Path, PathBuf};

/// The stems of a split folder's files, as we write them.
pub const SPLIT_STEMS: [&str; 7] = ["train", "valid", "test", "valid_history", "test_history", "seen", "test_seen"];
const TITLES_STEMS: [&str; 5] = ["anime", "movies", "movie", "items", "titles"];

pub enum Ratings {
    /// The parts of one table.
    Whole(Vec<PathBuf>),
    /// The files of each of [`SPLIT_STEMS`].
    Split([Vec<PathBuf>; 7]),
}

pub struct Layout {
    pub ratings: Ratings,
    pub titles: Vec<PathBuf>,
    /// The names of the other tables.
    pub unread: Vec<String>,
}

impl Layout {
    /// `given_titles` is a file that an option names, which may lie among the parts.
    pub fn of(bundle: &Bundle, given_titles: Option<&Path>) -> Result<Self> {
        let given = given_titles.and_then(|path| path.canonicalize().ok());
        let is_given =
            |entry: &Entry| given.is_some() && bundle.path.join(&entry.files[0]).canonicalize().ok() == given;
        let (titles, tables): (Vec<&Entry>, Vec<&Entry>) =
            bundle.entries.iter().partition(|entry| bundle.entries.len() > 1 && (is_titles(entry) || is_given(entry)));
        let ratings = match split_files(&tables)? {
            Some(files) => Ratings::Split(files),
            None => Ratings::Whole(whole_table(&tables)?),
        };
        let read = match &ratings {
            Ratings::Whole(files) => std::slice::from_ref(files),
            Ratings::Split(files) => files,
        };
        let is_read = |entry: &Entry| read.iter().any(|files| files.contains(&entry.files[0]));
        let unread =
            tables.iter().filter(|entry| !entry.is_folder && !is_read(entry)).map(|entry| entry.name.clone()).collect();
        let titles = titles.first().filter(|_| given_titles.is_none()).map(|entry| entry.files.clone());
        Ok(Self { ratings, titles: titles.unwrap_or_default(), unread })
    }
}

fn is_titles(entry: &Entry) -> bool {
    let is_table = !entry.is_folder || entry.name.contains('.');
    is_table && (TITLES_STEMS.contains(&entry.stem()) || entry.name.ends_with(".item"))
}

fn words(entry: &Entry) -> Vec<&str> {
    entry.name.split(|letter: char| !letter.is_alphabetic()).filter(|word| !word.is_empty()).collect()
}

/// A file's place in [`SPLIT_STEMS`], from the words of a name such as `Beauty.train.csv` or `test_tr.csv`.
fn role(entry: &Entry) -> Option<usize> {
    let words = words(entry);
    let has = |wanted: &[&str]| words.iter().any(|word| wanted.contains(word));
    let is_shown = has(&["history", "tr"]);
    let stem = match () {
        () if has(&["negative", "negatives"]) => return None,
        () if has(&["test", "testing", "testset"]) && has(&["seen"]) => "test_seen",
        () if has(&["test", "testing", "testset"]) => {
            if is_shown {
                "test_history"
            } else {
                "test"
            }
        }
        () if has(&["valid", "validation", "vali", "val", "dev", "eval", "tune"]) => {
            if is_shown {
                "valid_history"
            } else {
                "valid"
            }
        }
        () if has(&["train", "training", "trainset"]) => "train",
        () => entry.stem(),
    };
    SPLIT_STEMS.iter().position(|known| *known == stem)
}

fn is_named_ratings(entry: &Entry) -> bool {
    let words = words(entry);
    let is_plain = ["rating", "ratings"].contains(&entry.stem())
        || (words.len() == 2 && ["rating", "ratings"].contains(&words[0]));
    is_plain || entry.name == "u.data" || (entry.name.ends_with(".inter") && role(entry).is_none())
}

fn names_a_dislike(entry: &Entry) -> bool {
    words(entry).iter().any(|word| NOT_LIKED.has(word.trim_end_matches('s')))
}

/// Files of one role are shards if their names differ only in numbers.
fn shards(entries: &[&Entry]) -> Result<Vec<PathBuf>> {
    if let Some([first, second]) = entries.array_windows().find(|[first, second]| words(first) != words(second)) {
        bail!("it holds both {} and {}: move one away, or name the file to read", first.name, second.name);
    }
    Ok(entries.iter().flat_map(|entry| entry.files.clone()).collect())
}

fn split_files(tables: &[&Entry]) -> Result<Option<[Vec<PathBuf>; 7]>> {
    let mut by_role: [Vec<&Entry>; 7] =
        std::array::from_fn(|at| tables.iter().copied().filter(|entry| role(entry) == Some(at)).collect());
    for (entries, stem) in by_role.iter_mut().zip(SPLIT_STEMS) {
        if entries.iter().any(|entry| entry.stem() == stem) {
            entries.retain(|entry| entry.stem() == stem);
        }
    }
    let [train, valid, test, ..] = &by_role;
    // Beside the whole ratings, `u1_train.csv` and the like are someone's cut of them.
    let is_aside =
        tables.iter().any(|entry| is_named_ratings(entry)) && train.iter().any(|entry| entry.stem() != "train");
    if train.is_empty() || (valid.is_empty() && test.is_empty()) || is_aside {
        return Ok(None);
    }
    let files = by_role.iter().map(|entries| shards(entries)).collect::<Result<Vec<_>>>()?;
    Ok(files.try_into().ok())
}

/// The file with a known name, or else every table.
fn whole_table(tables: &[&Entry]) -> Result<Vec<PathBuf>> {
    let named = Vec::from_iter(tables.iter().copied().filter(|entry| is_named_ratings(entry)));
    if !named.is_empty() {
        return shards(&named);
    }
    // Beside files, a folder is something else, such as runs.
    let has_files = tables.iter().any(|entry| !entry.is_folder);
    let parts =
        Vec::from_iter(tables.iter().filter(|entry| !has_files || !entry.is_folder || entry.name.contains('=')));
    ensure!(!parts.is_empty(), "it holds no table of ratings: name the file itself");
    if let Some(held_out) = parts.iter().find(|entry| role(entry) != role(parts[0])) {
        bail!(
            "{} and {} are no parts of one table, nor a split with a training and a test file",
            parts[0].name,
            held_out.name
        );
    }
    if let Some(unliked) = parts.iter().find(|entry| parts.len() > 1 && !entry.is_folder && names_a_dislike(entry)) {
        bail!("{} seems to hold what people did not like: move it away, or name the file to read", unliked.name);
    }
    Ok(parts.iter().flat_map(|entry| entry.files.clone()).collect())
}
