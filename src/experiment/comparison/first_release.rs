//! Comparisons of 0.1.0 have no manifest, so each of their files must prove itself by its content.

use super::folder::{REPORT_FILE, RESULTS_FILE};
use crate::{
    experiment::run::first_release::{is_placing, printed_json},
    io::output::seal,
};
use base64::prelude::*;
use std::{fs, path::Path};

pub fn wrote(file: &Path) -> bool {
    let bytes = || fs::read(file).unwrap_or_default();
    let report = || fs::read_to_string(file.with_file_name(REPORT_FILE)).unwrap_or_default();
    match file.file_name().and_then(|name| name.to_str()).unwrap_or_default() {
        RESULTS_FILE => printed_json(&bytes()).is_some_and(|standings| {
            let has_three_keys = standings.as_object().is_some_and(|keys| keys.len() == 3);
            has_three_keys && standings["results"].as_array().is_some_and(|results| results.iter().all(is_placing))
        }),
        REPORT_FILE => {
            let report = report();
            report.starts_with("<!doctype html>\n")
                && report.contains("; tchrec 0.1.0; libtorch ")
                && report.ends_with("</table></div>\n")
        }
        // The report holds a copy of each picture.
        name if name.ends_with(".png") => {
            seal::is_sealed(file) || report().contains(&format!("base64,{}\"", BASE64_STANDARD.encode(bytes())))
        }
        _ => false,
    }
}
