//! Each folder of `src` uses only those above it, and only `models` names a model.

use std::{fs, path::Path};

const LAYERS: [&str; 11] =
    ["compute", "io", "data", "model", "eval", "train", "recipe", "models", "recommender", "report", "experiment"];

/// Each file's name and its code, without comments or unit tests.
fn sources(folder: &Path) -> Vec<(String, String)> {
    let read = |path: std::path::PathBuf| match path.file_name().unwrap().to_str().unwrap() {
        _ if path.is_dir() => sources(&path),
        "tests.rs" => Vec::new(),
        _ => {
            let text = fs::read_to_string(&path).unwrap();
            let lines = text.split("#[cfg(test)]\nmod tests {").next().unwrap().lines();
            vec![(path.display().to_string(), lines.filter(|line| !line.trim().starts_with("//")).collect())]
        }
    };
    fs::read_dir(folder).unwrap().flat_map(|entry| read(entry.unwrap().path())).collect()
}

fn layer(name: &str) -> Vec<(String, String)> {
    sources(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src").join(name))
}

/// The first name of every path that follows `crate::`.
fn imported(code: &str) -> Vec<String> {
    let inner = regex::Regex::new(r"\{[^{}]*\}").unwrap();
    let mut names = Vec::new();
    for path in code.split("crate::").skip(1) {
        let mut depth = 0;
        let end = path.find(|letter| {
            depth += i32::from(letter == '{') - i32::from(letter == '}');
            depth == 0
        });
        let mut list = if path.starts_with('{') {
            path[1..end.unwrap()].to_owned()
        } else {
            path.split([',', ';']).next().unwrap().into()
        };
        while inner.is_match(&list) {
            list = inner.replace_all(&list, "").into();
        }
        names.extend(list.split(',').filter_map(|part| part.split("::").next().map(|name| name.trim().to_owned())));
    }
    names.retain(|name| !name.is_empty());
    names
}

#[test]
fn a_folder_imports_only_from_those_above_it() {
    assert_eq!(imported("use crate::{a::{b, c}, d}; crate::e::f();"), ["a", "d", "e"]);
    for (depth, name) in LAYERS.iter().enumerate() {
        for (file, code) in layer(name) {
            let below = imported(&code).into_iter().find(|used| !LAYERS[..=depth].contains(&used.as_str()));
            assert_eq!(below, None, "{file}");
        }
    }
}

#[test]
fn no_generic_layer_names_a_model_or_its_settings() {
    let models = tchrec::MODELS.iter().map(|kind| kind.name.to_owned());
    let keys = tchrec::MODELS.iter().flat_map(|kind| kind.defaults()).map(|(key, _)| key);
    // These are also a column of results, and a name of weights.
    let words = Vec::from_iter(models.chain(keys).filter(|word| !["epochs", "mean"].contains(&word.as_str())));
    for (file, code) in ["model", "eval", "train", "recipe", "experiment"].into_iter().flat_map(layer) {
        assert_eq!(words.iter().find(|word| code.contains(&format!("\"{word}\""))), None, "{file}");
    }
}
