//! Checks libtorch's version and records its folder in the binary, so no `LD_LIBRARY_PATH` is needed.

use std::{env, fs, path::Path};

const WANTED: &str = "2.11";

fn main() {
    println!("cargo:rerun-if-changed=build.rs");
    // Keeps one checkout from being handed another's lints: see scripts/setup.sh.
    println!("cargo:rerun-if-env-changed=TCHREC_CHECKOUT");
    println!("cargo:rustc-env=TCHREC_LIBTORCH_VERSION={WANTED}");
    let folder = env::var("DEP_TCH_LIBTORCH_LIB").unwrap_or_default();
    println!("cargo:rustc-env=TCHREC_LIBTORCH_LIB={folder}");
    if folder.is_empty() {
        return;
    }
    if let Some(found) = header_version(Path::new(&folder)).filter(|found| found != WANTED) {
        println!("cargo::error=tchrec needs libtorch {WANTED}, but {folder} holds {found}. See libtorch-setup.md.");
    }
    if env::var("CARGO_CFG_TARGET_FAMILY").is_ok_and(|family| family == "unix") {
        println!("cargo:rustc-link-arg=-Wl,-rpath,{folder}");
    }
}

/// torch-sys checks only a `build-version` file, which PyTorch's wheels lack.
fn header_version(libraries: &Path) -> Option<String> {
    let headers = ["torch/headeronly/version.h", "torch/csrc/api/include/torch/version.h"];
    headers.iter().find_map(|header| {
        let text = fs::read_to_string(libraries.join("../include").join(header)).ok()?;
        let number = |name: &str| text.lines().find_map(|line| line.strip_prefix(name)).map(str::trim);
        Some(format!("{}.{}", number("#define TORCH_VERSION_MAJOR")?, number("#define TORCH_VERSION_MINOR")?))
    })
}
