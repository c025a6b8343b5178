//! Builds the stand-in GPU of `tests/stand-in-gpu`, and runs commands and tests on it.
//!
//! libtorch settles once in a process whether there is a GPU, so a test that wants one runs again in a process of its own.

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::Command,
    sync::LazyLock,
};
use tchrec::system::LIBTORCH_FOLDER;

const SOURCES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/stand-in-gpu");
const IS_INSIDE: &str = "TCHREC_TEST_ON_STAND_IN";

/// Variables that change the card.
pub type Card<'a> = &'a [(&'a str, &'a str)];

/// Holds a `libtorch_cuda.so` and a driver. They are compiled once for each libtorch and version of their sources.
static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| {
    let [library, driver] = ["torch_cuda.cpp", "driver.c"].map(|name| Path::new(SOURCES).join(name));
    let recipe = [fs::read(&library).unwrap(), fs::read(&driver).unwrap(), LIBTORCH_FOLDER.into()].concat();
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("stand-in-gpu-{:08x}", crc32c::crc32c(&recipe)));
    if !folder.exists() {
        let partial = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        let compile = |compiler: &str, source: &Path, name: &str, flags: &[&str]| {
            let mut command = Command::new(compiler);
            command.args(["-shared", "-fPIC", "-o"]).arg(partial.path().join(name)).arg(source).args(flags);
            assert!(command.status().unwrap().success(), "{name} did not compile");
        };
        let headers = format!("-I{LIBTORCH_FOLDER}/../include");
        let libraries = format!("-L{LIBTORCH_FOLDER}");
        compile(
            "c++",
            &library,
            "libtorch_cuda.so",
            &["-std=c++17", "-O1", &headers, &libraries, "-ltorch_cpu", "-lc10"],
        );
        compile("cc", &driver, "libcuda.so.1", &[]);
        // Another process may have got there first.
        assert!(fs::rename(partial.path(), &folder).is_ok() || folder.exists());
    }
    folder
});

pub fn plug_in<'a>(command: &'a mut Command, card: Card) -> &'a mut Command {
    // libtorch's threads would only spin between such small operations, and slow the tests that run beside these.
    command.env("LD_LIBRARY_PATH", &*FOLDER).env("OMP_NUM_THREADS", "1").envs(card.iter().copied())
}

/// Runs the tests whose names hold `filter` in another process, and returns how many there were.
/// They take turns, since they share the card's counts.
pub fn run_tests(filter: &str, card: Card) -> usize {
    let mut command = Command::new(env::current_exe().unwrap());
    let output = plug_in(&mut command, card).args([filter, "--test-threads=1"]).env(IS_INSIDE, "1").output().unwrap();
    let report = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success(), "{report}{}", String::from_utf8_lossy(&output.stderr));
    report.lines().filter(|line| line.starts_with("test ") && line.ends_with(" ok")).count()
}

/// Runs the body of the test called `name` on the stand-in.
pub fn with_card(name: &str, card: Card, body: impl FnOnce()) {
    if env::var_os(IS_INSIDE).is_some() { body() } else { assert_eq!(run_tests(name, card), 1, "{name}") }
}

/// Since the process began. `torch_cuda.cpp` says what each counts.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct Counts {
    pub launches: u64,
    pub uploads: u64,
    pub waits: u64,
    pub bytes: u64,
}

impl Counts {
    pub fn now() -> Self {
        // SAFETY: this is the function's type in the stand-in.
        unsafe { exported::<extern "C" fn() -> Self>("stand_in_counts")() }
    }

    pub fn since(self, earlier: Self) -> Self {
        Self {
            launches: self.launches - earlier.launches,
            uploads: self.uploads - earlier.uploads,
            waits: self.waits - earlier.waits,
            bytes: self.bytes - earlier.bytes,
        }
    }
}

pub fn set_free_bytes(bytes: u64) {
    // SAFETY: this is the function's type in the stand-in.
    unsafe { exported::<extern "C" fn(u64)>("stand_in_set_free_bytes")(bytes) }
}

/// The stand-in's functions are among the process's own once tchrec has loaded it, and stay there.
unsafe fn exported<Function: Copy>(name: &str) -> Function {
    // SAFETY: the caller names the function's type.
    *unsafe { libloading::os::unix::Library::this().get(name) }.expect("tchrec has not loaded the CUDA library")
}
