//! What a path or name means: a file, a known folder or archive, a split folder, or the demo.

use super::{
    columns::ReadOptions,
    dataset::{Dataset, Part, Parts},
    demo, fetch, ratings,
    rows::Rows,
    sheet::Sheet,
    source::{Blob, Bundle},
};
use anyhow::{Result, bail, ensure};
use std::path::Path;

const RATINGS_FILES: [&str; 7] =
    ["rating.csv", "ratings.csv", "ratings.dat", "u.data", "ratings.tsv", "ratings.parquet", "ratings.jsonl"];
const TITLES_FILES: [&str; 5] = ["anime.csv", "movies.csv", "movies.dat", "u.item", "items.csv"];
const TABLE_ENDINGS: [&str; 6] = [".csv", ".tsv", ".dat", ".txt", ".parquet", ".jsonl"];

impl Dataset {
    /// Reads a ratings file, a folder or zip in a known layout, a split folder, a fetched set by
    /// its name, or `demo` for the built-in synthetic data.
    pub fn open(source: impl AsRef<Path>) -> Result<Self> {
        Self::open_with(source, &ReadOptions::default())
    }

    /// [`Dataset::open`] with options for a file that is ambiguous.
    pub fn open_with(source: impl AsRef<Path>, options: &ReadOptions) -> Result<Self> {
        let mut path = source.as_ref().to_owned();
        if path == Path::new("demo") {
            return demo::generate().with_titles_file(options);
        }
        if let Some(set) = path.to_str().filter(|_| !path.exists()).and_then(|name| fetch::PublicSet::named(name).ok())
        {
            path = set.fetched()?;
        }
        let data = match Bundle::open(&path)? {
            Some(bundle) => Self::from_bundle(bundle, &path, options)?,
            None => Self::from_sheet(Sheet::read(&path, options)?, options)?,
        };
        let sources = vec![std::path::absolute(&path)?];
        Self { name: source.as_ref().display().to_string(), sources, ..data }.with_titles_file(options)
    }

    pub(super) fn with_titles_file(mut self, options: &ReadOptions) -> Result<Self> {
        if let Some(path) = &options.items {
            self.notes.push(self.items.read_titles(Blob::read(path)?)?);
            self.sources.push(std::path::absolute(path)?);
        }
        Ok(self)
    }

    fn from_bundle(mut bundle: Bundle, path: &Path, options: &ReadOptions) -> Result<Self> {
        let is_split = bundle.has("train.csv") && bundle.has("test.csv");
        let main = if is_split { "train.csv".into() } else { ratings_file(&bundle, path)? };
        let mut data = Self::from_sheet(Sheet::open(bundle.read(&main)?, options)?, options)?;
        if is_split {
            data.read_held_out_parts(&mut bundle, options)?;
        }
        if let Some(name) = TITLES_FILES.into_iter().find(|name| bundle.has(name) && options.items.is_none()) {
            data.notes.push(data.items.read_titles(bundle.read(name)?)?);
        }
        Ok(data)
    }

    fn read_held_out_parts(&mut self, bundle: &mut Bundle, options: &ReadOptions) -> Result<()> {
        let mut read = |name: String| -> Result<Option<Rows>> {
            if !bundle.has(&name) {
                return Ok(None);
            }
            let reading = ratings::read(
                Sheet::open(bundle.read(&name)?, options)?,
                options,
                &mut self.users,
                &mut self.items.ids,
            )?;
            ensure!(reading.has_ratings == self.has_ratings, "only one of {name} and train.csv has a rating column");
            self.notes
                .extend(reading.notes.iter().filter(|note| note.contains("(s)")).map(|note| format!("{name}: {note}")));
            Ok(Some(reading.rows))
        };
        let mut part = |name: &str| {
            anyhow::Ok(Part {
                hidden: read(format!("{name}.csv"))?.unwrap_or_default(),
                shown: read(format!("{name}_history.csv"))?,
            })
        };
        let parts = Parts { valid: part("valid")?, test: part("test")?, train: self.rows.clone() };
        self.rows = parts.files().iter().fold(Rows::default(), |all, (_, rows)| all.chain(rows));
        self.preset = Some(parts);
        Ok(())
    }
}

fn ratings_file(bundle: &Bundle, path: &Path) -> Result<String> {
    let is_table = |name: &&str| TABLE_ENDINGS.iter().any(|ending| name.ends_with(ending));
    let is_other = |name: &&str| TITLES_FILES.contains(name) || name.starts_with("readme");
    let tables: Vec<&str> = bundle.names().into_iter().filter(|name| is_table(name) && !is_other(name)).collect();
    match (RATINGS_FILES.into_iter().find(|name| bundle.has(name)), tables.as_slice()) {
        (Some(name), _) | (None, &[name]) => Ok(name.into()),
        _ => bail!(
            "{} has no ratings file that tchrec knows ({}, or train.csv with test.csv): name the file itself",
            path.display(),
            RATINGS_FILES[..4].join(", ")
        ),
    }
}
