//! The tables in a folder or a zip archive.

use super::{source::Blob, table::is_workbook};
use anyhow::{Context, Result, ensure};
use std::{
    fs::{self, File},
    io::Read,
    path::{Path, PathBuf},
};
use zip::ZipArchive;

const TABLE_ENDINGS: &str =
    "csv tsv txt dat data parquet pq json jsonl ndjson xlsx xlsm xlsb xls ods inter item rating";
const DEEPEST_FOLDER: usize = 8;

pub struct Bundle {
    pub path: PathBuf,
    archive: Option<ZipArchive<File>>,
    pub entries: Vec<Entry>,
    /// The files of a folder that have been read.
    pub opened: Vec<PathBuf>,
}

/// One table: a file, or a folder of parts.
#[derive(Clone)]
pub struct Entry {
    /// In lower case, without `.gz`.
    pub name: String,
    pub is_folder: bool,
    /// The files' places in the bundle.
    pub files: Vec<PathBuf>,
}

impl Entry {
    pub fn stem(&self) -> &str {
        self.name.split('.').next().unwrap_or_default()
    }
}

impl Bundle {
    /// `None` for a file that is one table.
    pub fn open(path: &Path) -> Result<Option<Self>> {
        let mut places = Vec::new();
        let archive = open_archive(path).with_context(|| format!("cannot open the archive {}", path.display()))?;
        match &archive {
            Some(archive) => {
                let names = archive.file_names().collect::<Result<Vec<_>, _>>()?;
                places.extend(names.iter().filter(|name| !name.ends_with('/')).map(|name| PathBuf::from(&**name)));
            }
            None if path.is_dir() => {
                list(path, Path::new(""), &mut places).with_context(|| format!("cannot list {}", path.display()))?
            }
            None => return Ok(None),
        }
        let has_log = path.join("_delta_log").exists()
            || places.iter().any(|place| place.iter().any(|name| name == "_delta_log"));
        ensure!(
            !has_log,
            "{} is a Delta table, whose files include deleted rows: export it as Parquet",
            path.display()
        );
        places.retain(|place| is_table(place));
        Ok(Some(Self { path: path.into(), archive, entries: group(places), opened: Vec::new() }))
    }

    pub fn read(&mut self, place: &Path) -> Result<Blob> {
        let path = self.path.join(place);
        let Some(archive) = &mut self.archive else {
            self.opened.push(std::path::absolute(&path)?);
            return Blob::read(&path);
        };
        let entry =
            archive.by_name(&place.to_string_lossy()).with_context(|| format!("cannot unpack {}", path.display()))?;
        let size = entry.size();
        Blob::from_reader(path.display().to_string(), entry, size)
    }
}

/// The columns that Spark and Hive keep in folders' names, as in `rating=5/part-0.parquet`.
pub fn partitions(place: &Path) -> Vec<(String, String)> {
    let folders = place.parent().into_iter().flatten();
    let pairs = folders.filter_map(|folder| folder.to_str()?.split_once('='));
    pairs.map(|(name, value)| (name.into(), value.replace("__HIVE_DEFAULT_PARTITION__", ""))).collect()
}

fn open_archive(path: &Path) -> Result<Option<ZipArchive<File>>> {
    let mut magic = [0; 4];
    // A pipe can be read only once, so it is not sniffed.
    let is_sniffed = path.is_file() && File::open(path).and_then(|mut file| file.read_exact(&mut magic)).is_ok();
    if !is_sniffed || !matches!(&magic, b"PK\x03\x04" | b"PK\x05\x06") {
        return Ok(None);
    }
    Ok(Some(ZipArchive::new(File::open(path)?)?).filter(|archive| !is_workbook(archive)))
}

fn list(root: &Path, folder: &Path, places: &mut Vec<PathBuf>) -> Result<()> {
    for entry in fs::read_dir(root.join(folder))? {
        let place = folder.join(entry?.file_name());
        if !root.join(&place).is_dir() {
            places.push(place);
        } else if !is_hidden(&place) && place.iter().count() < DEEPEST_FOLDER {
            list(root, &place, places)?;
        }
    }
    Ok(())
}

/// Also Spark's `_SUCCESS`, macOS's `__MACOSX` and Excel's `~$` locks.
fn is_hidden(place: &Path) -> bool {
    place.iter().any(|name| name.to_string_lossy().starts_with(['.', '_', '~']))
}

fn plain_name(name: &std::ffi::OsStr) -> String {
    name.to_string_lossy().to_lowercase().trim_end_matches(".gz").into()
}

fn is_table(place: &Path) -> bool {
    let name = plain_name(place.file_name().unwrap_or_default());
    let has_ending = name.rsplit_once('.').is_some_and(|(_, end)| TABLE_ENDINGS.split(' ').any(|known| known == end));
    let is_about_data = ["readme", "licen"].iter().any(|start| name.starts_with(start));
    !is_hidden(place) && !is_about_data && (has_ending || name.starts_with("part-"))
}

/// Groups files by the first name below the folders that all of them share.
fn group(mut places: Vec<PathBuf>) -> Vec<Entry> {
    // Shorter names first, so that part-2 precedes part-10.
    places.sort_by_cached_key(|place| Vec::from_iter(place.iter().map(|name| (name.len(), name.to_owned()))));
    let shared = places.first().into_iter().flat_map(|first| first.ancestors().skip(1));
    let mut shared = shared.filter(|folder| places.iter().all(|place| place.starts_with(folder)));
    let depth = shared.next().map_or(0, |folder| folder.iter().count());
    let groups = places.chunk_by(|first, second| first.iter().nth(depth) == second.iter().nth(depth));
    let entry = |files: &[PathBuf]| Entry {
        name: plain_name(files[0].iter().nth(depth).unwrap_or_default()),
        is_folder: files[0].iter().count() > depth + 1,
        files: files.to_vec(),
    };
    groups.map(entry).collect()
}
