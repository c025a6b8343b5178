//! Downloading public data sets to a per-user cache. Nothing else in tchrec touches the network.

use super::dataset::Dataset;
use crate::interrupt;
use anyhow::{Context, Result, ensure};
use md5::{Digest, Md5};
use std::{
    fs::{self, File},
    io::{self, Read, Write},
    path::PathBuf,
    time::Duration,
};

const MOST_BYTES: u64 = 2 << 30;

/// A data set that can be downloaded.
pub struct PublicSet {
    /// The name that commands accept as data.
    pub name: &'static str,
    /// Where its publisher keeps it.
    pub address: &'static str,
    /// Whom to credit, and on what terms.
    pub terms: &'static str,
    md5: Option<&'static str>,
    /// Rows of the ratings file, for a set that has no published checksum.
    rows: Option<usize>,
}

const MOVIELENS: &str =
    "MovieLens, by GroupLens (Harper and Konstan 2015). Its README has the terms; do not redistribute it.";

const fn movielens(name: &'static str, address: &'static str, md5: Option<&'static str>) -> PublicSet {
    PublicSet { name, address, terms: MOVIELENS, md5, rows: None }
}

/// Every set that `fetch` knows.
pub const PUBLIC_SETS: [PublicSet; 5] = [
    movielens(
        "ml-100k",
        "https://files.grouplens.org/datasets/movielens/ml-100k.zip",
        Some("0e33842e24a9c977be4e0107933c0723"),
    ),
    movielens(
        "ml-1m",
        "https://files.grouplens.org/datasets/movielens/ml-1m.zip",
        Some("c4d9eecfca2ab87c1945afe126590906"),
    ),
    movielens(
        "ml-20m",
        "https://files.grouplens.org/datasets/movielens/ml-20m.zip",
        Some("cd245b17a1ae2cc31bb14903e1204af3"),
    ),
    movielens("ml-latest-small", "https://files.grouplens.org/datasets/movielens/ml-latest-small.zip", None),
    PublicSet {
        name: "anime",
        address: "https://www.kaggle.com/api/v1/datasets/download/CooperUnion/anime-recommendations-database",
        terms: "Anime Recommendations Database, by CooperUnion, from myanimelist.net. CC0.",
        md5: None,
        rows: Some(7_813_737),
    },
];

/// How to download.
pub struct FetchOptions {
    /// A mirror's address for the zip file. The same checks apply.
    pub address: Option<String>,
    /// How long the server may stay silent.
    pub timeout: Duration,
}

/// `TCHREC_CACHE`, or else `tchrec/data` in the user's cache folder.
pub fn cache_folder() -> Result<PathBuf> {
    let chosen = std::env::var_os("TCHREC_CACHE").map(PathBuf::from);
    chosen
        .or_else(|| Some(dirs::cache_dir()?.join("tchrec").join("data")))
        .context("there is no cache folder: set TCHREC_CACHE")
}

pub(crate) fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

impl PublicSet {
    /// The set of this name.
    pub fn named(name: &str) -> Result<&'static Self> {
        let known = || PUBLIC_SETS.each_ref().map(|set| set.name).join(", ");
        PUBLIC_SETS
            .iter()
            .find(|set| set.name == name)
            .with_context(|| format!("unknown data set `{name}`; the sets are {}", known()))
    }

    /// The archive is read in place, so no entry's name ever becomes a path on disk.
    fn path(&self) -> Result<PathBuf> {
        Ok(cache_folder()?.join(format!("{}.zip", self.name)))
    }

    /// The cached archive, or an error that says how to get it.
    pub fn fetched(&self) -> Result<PathBuf> {
        let path = self.path()?;
        ensure!(
            path.exists(),
            "{0} has not been downloaded: run `tchrec fetch {0}`, or give the path of your own copy",
            self.name
        );
        Ok(path)
    }

    /// Downloads and checks the archive. It reaches the cache only when it is whole.
    /// `progress` gets the bytes so far and the total, if known. Proxies come from the usual variables.
    pub fn fetch(&self, options: &FetchOptions, progress: impl FnMut(u64, Option<u64>)) -> Result<PathBuf> {
        let path = self.path()?;
        self.download(options, progress).and_then(|file| Ok(file.persist(&path)?)).with_context(|| {
            format!(
                "could not fetch {}. To get it by hand, download {} and save it as {}",
                self.name,
                self.address,
                path.display()
            )
        })?;
        Ok(path)
    }

    fn download(
        &self,
        options: &FetchOptions,
        mut progress: impl FnMut(u64, Option<u64>),
    ) -> Result<tempfile::NamedTempFile> {
        let wait = Some(options.timeout);
        let config = ureq::Agent::config_builder()
            .timeout_resolve(wait)
            .timeout_connect(wait)
            .timeout_per_read(wait)
            .timeout_per_write(wait);
        let response = config.build().new_agent().get(options.address.as_deref().unwrap_or(self.address)).call()?;
        let total = response.body().content_length();
        ensure!(total.unwrap_or(0) <= MOST_BYTES, "the download is larger than the limit of 2 GiB");
        let mut body = response.into_body().into_with_config().limit(MOST_BYTES).reader();
        fs::create_dir_all(cache_folder()?)?;
        let mut file = tempfile::Builder::new().prefix(".partial-").suffix(".zip").tempfile_in(cache_folder()?)?;
        let (mut digest, mut buffer, mut done) = (Md5::new(), vec![0; 1 << 16], 0);
        while let count @ 1.. = body.read(&mut buffer).context("the download broke off")? {
            interrupt::check()?;
            file.write_all(&buffer[..count])?;
            digest.update(&buffer[..count]);
            done += count as u64;
            progress(done, total);
        }
        file.as_file().sync_all()?;
        let found = hex(&digest.finalize());
        ensure!(
            self.md5.is_none_or(|md5| md5 == found),
            "the MD5 checksum is {found}, not {}",
            self.md5.unwrap_or_default()
        );
        if self.md5.is_none() {
            self.check_contents(file.reopen()?)?;
            Dataset::open(file.path())?;
        }
        Ok(file)
    }

    /// Unpacks every entry to nowhere, which verifies the archive's own checksums.
    fn check_contents(&self, file: File) -> Result<()> {
        let mut archive = zip::ZipArchive::new(file).context("the download is not a zip archive")?;
        let (mut room, mut rows) = (2 * MOST_BYTES, 0);
        for index in 0..archive.len() {
            let entry = archive.by_index(index)?;
            ensure!(entry.enclosed_name().is_some(), "the archive has an unsafe path: {}", entry.name()?);
            room = room.checked_sub(entry.size()).context("the archive unpacks to more than 4 GiB")?;
            let (is_ratings, size) = (entry.name()?.ends_with("rating.csv"), entry.size());
            let mut lines = io::BufReader::new(entry.take(size + 1));
            while io::BufRead::skip_until(&mut lines, b'\n').context("the archive is damaged")? > 0 {
                rows += usize::from(is_ratings);
            }
        }
        let rows = rows.saturating_sub(1);
        ensure!(
            self.rows.is_none_or(|expected| expected == rows),
            "rating.csv has {rows} rows, not {}",
            self.rows.unwrap_or(0)
        );
        Ok(())
    }
}
