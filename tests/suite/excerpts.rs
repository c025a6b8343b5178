//! The studies' pages quote their code. A block opens with "```rust FILE", and `// ...` marks lines left out.

use std::{collections::BTreeSet, fs, path::Path};

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/notebooks-ported");
const STUDIES: [&str; 3] = ["anime", "ml100k", "ml20m"];
const GAP: &str = "// ...";

fn read(file: &str) -> String {
    fs::read_to_string(Path::new(FOLDER).join(file)).unwrap_or_else(|error| panic!("{file}: {error}"))
}

/// Each block of Rust, with the file that it names.
fn excerpts(page: &str) -> impl Iterator<Item = (&str, &str)> {
    let blocks = page.split("```rust").skip(1).map(|rest| rest.split_once("```").unwrap().0);
    blocks.map(|block| block.split_once('\n').unwrap()).map(|(file, code)| (file.trim(), code))
}

/// Whether the source has each run of the excerpt's lines, in order and at any indentation.
fn quotes(excerpt: &str, source: &str) -> bool {
    let excerpt = Vec::from_iter(excerpt.lines().map(str::trim));
    let source = Vec::from_iter(source.lines().map(str::trim));
    let mut runs = excerpt.split(|&line| line == GAP).filter(|run| !run.is_empty());
    let unread = runs.try_fold(&source[..], |unread, run| {
        let start = unread.windows(run.len()).position(|lines| lines == run)?;
        Some(&unread[start + run.len()..])
    });
    unread.is_some()
}

#[test]
fn every_excerpt_is_in_its_file_and_every_step_is_quoted() {
    for study in STUDIES {
        let page = read(&format!("{study}.md"));
        let mut quoted = BTreeSet::new();
        for (file, code) in excerpts(&page) {
            assert!(quotes(code, &read(file)), "{study}.md quotes what {file} does not have:\n{code}");
            quoted.insert(file.to_owned());
        }
        for entry in fs::read_dir(Path::new(FOLDER).join(study)).unwrap() {
            let file = format!("{study}/{}", entry.unwrap().file_name().display());
            assert!(!file.contains("/step") || quoted.contains(&file), "{study}.md does not quote {file}");
        }
    }
}

#[test]
fn an_excerpt_that_is_changed_shortened_or_reordered_is_noticed() {
    let source = "one\n    two\nthree\n";
    assert!(quotes("two\nthree", source) && quotes("one\n// ...\nthree", source));
    for excerpt in ["one\ntoo", "one\nthree", "three\n// ...\none"] {
        assert!(!quotes(excerpt, source), "{excerpt}");
    }
}

#[test]
fn every_link_and_picture_of_a_page_exists() {
    for study in STUDIES {
        let page = read(&format!("{study}.md"));
        let targets = page.split("](").skip(1).filter_map(|rest| rest.split([')', '#']).next());
        for target in targets.filter(|target| !target.starts_with("http")) {
            assert!(Path::new(FOLDER).join(target).exists(), "{study}.md links to {target}");
        }
    }
}
