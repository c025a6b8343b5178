use rand::{RngExt, SeedableRng};
use serde_json::Value;
use std::{
    fs,
    io::Write,
    path::PathBuf,
    process::{Command, Output},
};
use tchrec::{Dataset, Goal, Lab, ModelKind, Parts, ReadOptions, Recommender, Split, parse_settings};

pub fn random(seed: u64) -> rand_pcg::Pcg64Mcg {
    rand_pcg::Pcg64Mcg::seed_from_u64(seed)
}

/// A file or folder under `tests/cases`, all of which are invented.
pub fn case(name: &str) -> String {
    format!("{}/tests/cases/{name}", env!("CARGO_MANIFEST_DIR"))
}

/// A temporary folder in which the command runs.
pub struct Sandbox(tempfile::TempDir);

impl Sandbox {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) -> PathBuf {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), bytes).unwrap();
        self.path(name)
    }

    pub fn read(&self, name: &str) -> String {
        String::from_utf8_lossy(&fs::read(self.path(name)).unwrap()).into()
    }

    pub fn names(&self, folder: &str) -> Vec<String> {
        let mut names: Vec<_> = fs::read_dir(self.path(folder))
            .unwrap()
            .map(|entry| entry.unwrap().file_name().display().to_string())
            .collect();
        names.sort();
        names
    }

    pub fn open(&self, text: impl AsRef<[u8]>) -> anyhow::Result<Dataset> {
        Dataset::open(self.write("data.csv", text))
    }

    /// Reads text with some options changed.
    pub fn open_with(&self, text: impl AsRef<[u8]>, change: impl FnOnce(&mut ReadOptions)) -> anyhow::Result<Dataset> {
        let mut options = ReadOptions::default();
        change(&mut options);
        Dataset::open_with(self.write("data.csv", text), &options)
    }

    /// One column of a command's JSON rows, joined by spaces.
    pub fn column(&self, line: &str, key: &str) -> String {
        let document = self.json(line);
        let rows = document.as_object().unwrap().values().next().unwrap().as_array().unwrap();
        Vec::from_iter(rows.iter().map(|row| row[key].as_str().unwrap())).join(" ")
    }

    pub fn program(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.0.path()).env("TCHREC_CACHE", self.path("cache")).env_remove("RUST_BACKTRACE");
        for proxy in ["ALL_PROXY", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY"] {
            command.env_remove(proxy).env_remove(proxy.to_lowercase());
        }
        command
    }

    pub fn command(&self, line: &str) -> Command {
        let mut command = self.program(env!("CARGO_BIN_EXE_tchrec"));
        command.args(shlex::split(line).unwrap());
        // Results repeat exactly only on the CPU.
        command.args(if line.contains("--device") { &[][..] } else { &["--device", "cpu"] });
        command
    }

    /// Standard output and standard error.
    pub fn both(&self, line: &str) -> (String, String) {
        let Output { status, stdout, stderr } = self.command(line).output().unwrap();
        let stderr = String::from_utf8(stderr).unwrap();
        assert!(status.success(), "`{line}` failed: {stderr}");
        (String::from_utf8(stdout).unwrap(), stderr)
    }

    pub fn ok(&self, line: &str) -> String {
        self.both(line).0
    }

    pub fn json(&self, line: &str) -> Value {
        serde_json::from_str(&self.ok(&format!("{line} --format json"))).unwrap()
    }

    #[track_caller]
    pub fn fails(&self, line: &str, words: &[&str]) {
        let output = self.command(line).output().unwrap();
        assert_eq!(output.status.code(), Some(1), "`{line}`: {}", String::from_utf8_lossy(&output.stderr));
        has(&String::from_utf8_lossy(&output.stderr), words);
    }
}

#[track_caller]
pub fn has(text: &str, words: &[&str]) {
    for word in words {
        assert!(text.contains(word), "`{word}` is not in: {text}");
    }
}

pub fn message<T>(result: anyhow::Result<T>) -> String {
    format!("{:#}", result.err().expect("it should fail"))
}

/// Synthetic: even users love even items and hate odd ones, and odd users the reverse. A third is left blank.
pub fn checkerboard(sandbox: &Sandbox, users: usize, items: usize) -> Dataset {
    let random = &mut random(1);
    let mut ratings = "user,item,rating\n".to_owned();
    for (user, item) in (0..users).flat_map(|user| (0..items).map(move |item| (user, item))) {
        if random.random_bool(0.67) {
            ratings += &format!("u{user},{item},{}\n", if user % 2 == item % 2 { 5 } else { 1 });
        }
    }
    let titles: String = (0..items).map(|item| format!("{item},Film {item},{}\n", ["Even", "Odd"][item % 2])).collect();
    sandbox.write("board/items.csv", format!("item,title,genres\n{titles}"));
    sandbox.write("board/ratings.csv", ratings);
    Dataset::open(sandbox.path("board")).unwrap()
}

/// On the CPU, unless `TCHREC_TEST_DEVICE` names another device.
pub fn lab() -> Lab<'static> {
    let name = std::env::var("TCHREC_TEST_DEVICE").unwrap_or("cpu".into());
    Lab { device: tchrec::system::choose_device(&name).unwrap(), ..Lab::default() }
}

/// Fits on every row, with nothing held out.
pub fn fit_all(model: &str, settings: &[&str], data: &Dataset) -> tchrec::Run {
    let kind = ModelKind::named(model).unwrap();
    let goal = Goal::new(data, kind.task, None).unwrap();
    let split = Split::new(data, goal, &Parts { train: goal.select(data.rows()), ..Parts::default() }).unwrap();
    lab()
        .fit(&kind.plan().set(parse_settings(settings).unwrap()), &split)
        .unwrap_or_else(|error| panic!("{model}: {error:#}"))
}

pub fn items_for(recommender: &Recommender, user: &str, count: usize) -> Vec<String> {
    recommender.for_user(user, count).unwrap().iter().map(|entry| entry.item.into()).collect()
}

pub fn triples(data: &Dataset) -> Vec<(String, String, f32)> {
    let rows = data.rows();
    let triple = |row: usize| {
        (
            data.users().name(rows.users()[row]).into(),
            data.items().ids().name(rows.items()[row]).into(),
            rows.ratings()[row],
        )
    };
    (0..rows.len()).map(triple).collect()
}

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut packer = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    packer.write_all(bytes).unwrap();
    packer.finish().unwrap()
}

pub fn zip(files: &[(&str, &str)]) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    for (name, text) in files {
        archive.start_file(*name, zip::write::SimpleFileOptions::default()).unwrap();
        archive.write_all(text.as_bytes()).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

pub fn parquet(mut frame: tchrec::polars::frame::DataFrame) -> Vec<u8> {
    let mut bytes = Vec::new();
    tchrec::polars::prelude::ParquetWriter::new(&mut bytes).finish(&mut frame).unwrap();
    bytes
}
