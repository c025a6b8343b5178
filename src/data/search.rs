//! Finding an item by its id, or by a title as a person would type it.

use super::catalogue::Catalogue;
use anyhow::{Result, bail};
use foldhash::HashMap;
use rayon::prelude::*;
use std::sync::OnceLock;

/// Articles that MovieLens moves to the end, as in `American President, The`.
const ARTICLES: [&str; 14] = ["the", "a", "an", "la", "le", "les", "l'", "el", "los", "il", "der", "die", "das", "un"];

/// Lower-case words without accents, punctuation or a leading English article.
fn simplify(title: &str) -> String {
    let title = deunicode::deunicode(title).to_lowercase().replace('&', " and ");
    let title = match title.rsplit_once(',').map(|(name, end)| (name, end.trim())) {
        Some((name, article)) if ARTICLES.contains(&article) => format!("{article} {name}"),
        _ => title,
    };
    let title = title.replace(['\'', '.'], "");
    let words: Vec<&str> =
        title.split(|letter: char| !letter.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
    words[usize::from(words.len() > 1 && ARTICLES[..3].contains(&words[0]))..].join(" ")
}

/// A title without its year, and the year.
fn name_and_year(title: &str) -> (&str, &str) {
    let dated = title.trim_end().strip_suffix(')').and_then(|title| title.rsplit_once('('));
    dated.filter(|(_, year)| year.len() == 4 && year.bytes().all(|byte| byte.is_ascii_digit())).unwrap_or((title, ""))
}

/// The forms under which a title is found: with and without its year, and each of its alternative names.
fn keys(title: &str) -> Vec<String> {
    let (name, year) = name_and_year(title);
    let names = name.split(['(', ')']).map(|part| simplify(part.trim_start_matches("a.k.a."))).chain([simplify(name)]);
    let mut keys: Vec<String> = names
        .filter(|name| !name.is_empty())
        .flat_map(|name| [format!("{name} {year}").trim().to_owned(), name])
        .collect();
    keys.sort();
    keys.dedup();
    keys
}

/// Looks items up. The index of titles is built on first need.
pub struct Finder<'a> {
    items: &'a Catalogue,
    /// How many ratings each item has; better-known titles are suggested first.
    support: &'a [u32],
    index: OnceLock<HashMap<String, Vec<u32>>>,
}

impl<'a> Finder<'a> {
    pub fn new(items: &'a Catalogue, support: &'a [u32]) -> Self {
        Self { items, support, index: OnceLock::new() }
    }

    fn index(&self) -> &HashMap<String, Vec<u32>> {
        self.index.get_or_init(|| {
            let keyed: Vec<_> =
                (0..self.items.ids.len() as u32).into_par_iter().map(|item| keys(self.items.label(item))).collect();
            let mut index: HashMap<String, Vec<u32>> = HashMap::default();
            for (item, keys) in keyed.into_iter().enumerate() {
                keys.into_iter().for_each(|key| index.entry(key).or_default().push(item as u32));
            }
            index
        })
    }

    fn support(&self, item: u32) -> u32 {
        self.support.get(item as usize).copied().unwrap_or(0)
    }

    /// The items that a title may mean, the best known first.
    pub fn by_title(&self, typed: &str) -> Vec<u32> {
        let typed = html_escape::decode_html_entities(typed.trim());
        let (name, year) = name_and_year(&typed);
        let mut found = self.index().get(format!("{} {year}", simplify(name)).trim()).cloned().unwrap_or_default();
        // Punctuation may be all that tells a series from its sequel: `K-On!` and `K-On!!`.
        let is_exact = |item: &u32| self.items.label(*item).to_lowercase() == typed.to_lowercase();
        if found.iter().any(is_exact) {
            found.retain(is_exact);
        }
        found.sort_by_key(|&item| std::cmp::Reverse(self.support(item)));
        found
    }

    /// The item with this title, if there is just one.
    pub fn only_title(&self, typed: &str) -> Option<u32> {
        <[u32; 1]>::try_from(self.by_title(typed)).ok().map(|[item]| item)
    }

    pub fn has_id(&self, id: &str) -> bool {
        self.items.ids.index(id).is_some()
    }

    pub fn knows(&self, typed: &str) -> bool {
        self.has_id(typed) || !self.by_title(typed).is_empty()
    }

    /// The one item with this id or title, or an error that suggests others.
    pub fn find(&self, typed: &str) -> Result<u32> {
        self.items.ids.index(typed.trim()).map_or_else(|| self.find_title(typed), Ok)
    }

    pub fn find_title(&self, typed: &str) -> Result<u32> {
        let list = |items: &[u32]| {
            let named = items
                .iter()
                .take(5)
                .map(|&item| format!("\"{}\" (id {})", self.items.label(item), self.items.ids.name(item)));
            named.collect::<Vec<_>>().join(", ")
        };
        match self.by_title(typed).as_slice() {
            &[item] => Ok(item),
            [] => match self.near(typed).as_slice() {
                [] => bail!("no item has the id or title `{typed}`"),
                near => bail!("no item has the id or title `{typed}`; did you mean {}?", list(near)),
            },
            several => bail!("`{typed}` may be {}: give the full title or the id", list(several)),
        }
    }

    /// Whether a title resembles any. Items without titles resemble nothing.
    pub fn has_near(&self, typed: &str) -> bool {
        !self.items.details.is_empty() && !self.near(typed).is_empty()
    }

    fn near(&self, typed: &str) -> Vec<u32> {
        let key = simplify(typed);
        if key.len() > 200 || key.bytes().all(|byte| byte.is_ascii_digit()) {
            return Vec::new();
        }
        let likeness = |title: &str| {
            let contained: f64 = if key.len() > 3 && title.contains(&key) { 0.75 } else { 0.0 };
            let comparable = title.len().abs_diff(key.len()) * 2 < key.len().max(title.len());
            contained.max(if comparable { strsim::normalized_damerau_levenshtein(title, &key) } else { 0.0 })
        };
        let scored =
            self.index().iter().map(|(title, items)| (likeness(title), items)).filter(|(likeness, _)| *likeness >= 0.6);
        let mut near: Vec<(f64, u32)> =
            scored.flat_map(|(likeness, items)| items.iter().map(move |&item| (likeness, item))).collect();
        near.sort_by(|a, b| b.0.total_cmp(&a.0).then(self.support(b.1).cmp(&self.support(a.1))).then(a.1.cmp(&b.1)));
        let mut items = Vec::new();
        for (_, item) in near {
            if items.len() < 3 && !items.contains(&item) {
                items.push(item);
            }
        }
        items
    }
}
