//! What a path or name means: a file, a known folder or archive, a folder of parts, a split folder, or the demo.

use super::{dataset::Dataset, demo, log::Log, parts::Parts};
use crate::io::{
    bundle::{self, Bundle},
    fetch::{FetchOptions, Hooks, PublicSet},
    layout::{Layout, Ratings, SPLIT_STEMS},
    options::ReadOptions,
    ratings,
    source::Blob,
    table::{Empty, Table},
};
use anyhow::{Context, Result, bail};
use polars::prelude::DataFrame;
use std::path::{Path, PathBuf};

impl Dataset {
    /// Reads a ratings file, a folder or zip of parts or in a known layout, a split folder, a fetched set by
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
        if let Some(set) = path.to_str().filter(|_| !path.exists()).and_then(|name| PublicSet::named(name).ok()) {
            path = set.fetched()?;
        }
        let name = source.as_ref().display().to_string();
        let mut data = match Bundle::open(&path)? {
            Some(bundle) => Self::from_bundle(name, bundle, options)?,
            None => {
                let mut log = Log::default();
                add_table(&mut log, &Table::open(&Blob::read(&path)?, options, ratings::suits)?, options)?;
                Self::from_log(name, log, options)?
            }
        };
        data.sources.push(std::path::absolute(&path)?);
        data.with_titles_file(options)
    }

    /// Takes ratings from a polars frame, whose columns are found as a file's are.
    pub fn from_frame(frame: &DataFrame, options: &ReadOptions) -> Result<Self> {
        let table = Table::from_frame("the frame", frame)?;
        let mut log = Log::default();
        add_table(&mut log, &table, options)?;
        Self::from_log(table.name, log, options)?.with_titles_file(options)
    }

    /// Adds titles and genres from a polars frame.
    pub fn with_titles(mut self, frame: &DataFrame) -> Result<Self> {
        self.notes.push(self.items.add_titles(&Table::from_frame("the titles frame", frame)?, None)?);
        self.fingerprint = Default::default();
        Ok(self)
    }

    fn with_titles_file(mut self, options: &ReadOptions) -> Result<Self> {
        if let Some(path) = &options.items {
            self.notes.push(self.items.read_titles(&Blob::read(path)?, options.items_column.as_deref())?);
            self.sources.push(std::path::absolute(path)?);
        }
        Ok(self)
    }

    fn from_log(name: String, mut log: Log, options: &ReadOptions) -> Result<Self> {
        let events = log.finish(&[0, log.len()], options)?.remove(0);
        Self::of_log(name, log).with_events(events)
    }

    fn of_log(name: String, log: Log) -> Self {
        let has_ratings = log.has_ratings();
        Self { name, has_ratings, users: log.users, items: log.items, notes: log.notes, ..Self::default() }
    }

    fn from_bundle(name: String, mut bundle: Bundle, options: &ReadOptions) -> Result<Self> {
        let Layout { ratings, titles, unread } =
            Layout::of(&bundle, options.items.as_deref()).with_context(|| name.clone())?;
        let mut data = match ratings {
            Ratings::Split(files) => Self::from_split_folder(name, &mut bundle, &files, options)?,
            Ratings::Whole(files) => {
                let mut log = Log::default();
                add_files(&mut log, &mut bundle, &files, options)?;
                Self::from_log(name, log, options)?
            }
        };
        for file in titles {
            data.notes.push(data.items.read_titles(&bundle.read(&file)?, options.items_column.as_deref())?);
        }
        data.notes.extend((!unread.is_empty()).then(|| format!("not read: {}", abridged(&unread))));
        // A folder's files may be links to anywhere.
        data.sources.extend(bundle.opened);
        Ok(data)
    }

    /// `parts` are in the order of [`SPLIT_STEMS`].
    fn from_split_folder(
        name: String,
        bundle: &mut Bundle,
        parts: &[Vec<PathBuf>],
        options: &ReadOptions,
    ) -> Result<Self> {
        let mut log = Log::default();
        let mut bounds = vec![0];
        for (files, stem) in parts.iter().zip(SPLIT_STEMS) {
            if stem.ends_with("seen") {
                files.iter().try_for_each(|file| {
                    log.add_unrated(&Table::open(&bundle.read(file)?, &ReadOptions::default(), ratings::suits)?)
                })?;
            } else {
                add_files(&mut log, bundle, files, options)?;
            }
            bounds.push(log.len());
        }
        let tables = log.finish(&bounds, options)?;
        let tables = tables.into_iter().zip(parts).map(|(rows, files)| files.first().map(|_| rows));
        let context = name.clone();
        Self::of_log(name, log).with_preset(Parts::from_files(tables)).context(context)
    }
}

impl PublicSet {
    /// Downloads and checks the archive. It reaches the cache only when it is whole. `progress` gets the bytes so
    /// far and the total, if known, and `note` hears of a turn to the second source. Proxies come from the usual variables.
    pub fn fetch(
        &self,
        options: &FetchOptions,
        mut progress: impl FnMut(u64, Option<u64>),
        note: impl Fn(&str),
    ) -> Result<PathBuf> {
        self.download_to_cache(options, Hooks { progress: &mut progress, note: &note }, |path| {
            Dataset::open(path).map(drop)
        })
    }
}

fn abridged(names: &[String]) -> String {
    const MOST_LISTED: usize = 6;
    let listed = names[..names.len().min(MOST_LISTED)].join(", ");
    if names.len() > MOST_LISTED { listed + " and more" } else { listed }
}

fn add_table(log: &mut Log, table: &Table, options: &ReadOptions) -> Result<()> {
    let roles = log.add(table, options)?;
    log.notes.push(format!("{}: {}; {roles}", table.name, table.form()));
    Ok(())
}

/// Adds the parts of one table, which must have the same columns.
fn add_files(log: &mut Log, bundle: &mut Bundle, files: &[PathBuf], options: &ReadOptions) -> Result<()> {
    let mut first: Option<(String, Vec<String>)> = None;
    for file in files {
        let blob = bundle.read(file)?;
        let mut table = match Table::open(&blob, options, ratings::suits) {
            Err(error) if error.is::<Empty>() && files.len() > 1 => continue,
            table => table?,
        };
        bundle::partitions(file).into_iter().for_each(|(name, value)| table.add_constant(name, value));
        let mut columns =
            Vec::from_iter((0..table.outline.width).map(|column| table.outline.label(column).to_lowercase()));
        columns.sort();
        match &first {
            None => add_table(log, &table, options)?,
            Some((_, expected)) if *expected == columns => drop(log.add(&table, options)?),
            Some((name, _)) => bail!(
                "{name} and {} have different columns, so they are no parts of one table: give each part the header, or name the file to read",
                table.name
            ),
        }
        first.get_or_insert((table.name, columns));
    }
    if files.len() > 1 {
        let names = Vec::from_iter(files.iter().map(|file| file.display().to_string()));
        log.notes.push(format!("{} files are read as the parts of one table: {}", files.len(), abridged(&names)));
    }
    Ok(())
}
