//! Finding an item by its id, or by a title as a person would type it.

use super::catalogue::Catalogue;
use crate::{compute::cached::Cached, io::lists::Lookup};
use anyhow::{Result, bail};
use foldhash::HashMap;
use rayon::prelude::*;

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

fn parse_year(text: &str) -> Option<i32> {
    text.parse().ok().filter(|year| (1000..3000).contains(year))
}

/// A title without its year, and the year.
pub(super) fn name_and_year(title: &str) -> (&str, Option<i32>) {
    let dated = title.trim_end().strip_suffix(')').and_then(|title| title.rsplit_once('('));
    let dated = dated.and_then(|(name, year)| Some((name.trim_end(), Some(parse_year(year)?))));
    dated.unwrap_or((title, None))
}

/// The forms under which a title is found: whole, and each of its alternative names.
fn keys(title: &str) -> Vec<String> {
    let name = name_and_year(title).0;
    let parts = name.split(['(', ')']).map(|part| simplify(part.trim_start_matches("a.k.a.")));
    let mut keys: Vec<String> = parts.chain([simplify(name)]).filter(|key| !key.is_empty()).collect();
    keys.sort();
    keys.dedup();
    keys
}

/// Narrows `items` to those that pass the test, if any does.
fn prefer(items: &mut Vec<u32>, test: impl Fn(&u32) -> bool) {
    if items.iter().any(&test) {
        items.retain(test);
    }
}

/// One catalogue's items under each form of their titles. It is built on first need.
#[derive(Default)]
pub struct TitleIndex(Cached<HashMap<String, Vec<u32>>>);

/// Looks items up.
pub struct Finder<'a> {
    items: &'a Catalogue,
    /// How many ratings each item has; better-known titles are suggested first.
    support: &'a [u32],
    index: &'a TitleIndex,
}

impl<'a> Finder<'a> {
    pub fn new(items: &'a Catalogue, support: &'a [u32], index: &'a TitleIndex) -> Self {
        Self { items, support, index }
    }

    fn index(&self) -> &HashMap<String, Vec<u32>> {
        self.index.0.get_or_make(|| {
            let keyed: Vec<_> =
                (0..self.items.ids.len() as u32).into_par_iter().map(|item| keys(self.items.label(item))).collect();
            let mut index: HashMap<String, Vec<u32>> = HashMap::default();
            for (item, keys) in (0..).zip(keyed) {
                keys.into_iter().for_each(|key| index.entry(key).or_default().push(item));
            }
            index
        })
    }

    fn support(&self, item: u32) -> u32 {
        self.support.get(item as usize).copied().unwrap_or(0)
    }

    fn named(&self, name: &str) -> Vec<u32> {
        self.index().get(&simplify(name)).cloned().unwrap_or_default()
    }

    /// How far an item's year is from `year`, if both are known.
    fn years_off(&self, item: u32, year: Option<i32>) -> Option<u32> {
        let own = name_and_year(self.items.label(item)).1.or(self.items.details(item).year);
        Some(own?.abs_diff(year?))
    }

    /// Sites differ by a year over when a film came out, but by more only for a remake.
    pub fn fits_year(&self, item: u32, year: Option<i32>) -> bool {
        self.years_off(item, year).is_none_or(|off| off <= 1)
    }

    /// The items that a title may mean, the best known first. A year in the title overrides `year`.
    pub fn by_title(&self, typed: &str, year: Option<i32>) -> Vec<u32> {
        let typed = html_escape::decode_html_entities(typed.trim());
        let (name, own_year) = name_and_year(&typed);
        let year = own_year.or(year);
        let mut found = self.named(name);
        // Goodreads adds the series, as in `Dune (Dune, #1)`. A book of another series is another book.
        if let Some((name, _)) = name.rsplit_once('(').filter(|(_, series)| found.is_empty() && series.contains('#')) {
            found = self.named(name);
            found.retain(|&item| !self.items.label(item).contains('#'));
        }
        // `Heat 1995` is the film of that year, but `Blade Runner 2049` is no `Blade Runner`.
        if let Some((name, last)) =
            name.rsplit_once([' ', ',', '\t', ';']).filter(|(_, last)| found.is_empty() && last.len() == 4)
        {
            found = self.named(name.trim_end_matches(','));
            found.retain(|&item| self.years_off(item, parse_year(last)) == Some(0));
        }
        found.retain(|&item| self.fits_year(item, year));
        prefer(&mut found, |&item| self.years_off(item, year) == Some(0));
        // Punctuation may be all that tells a series from its sequel: `K-On!` and `K-On!!`.
        prefer(&mut found, |&item| self.items.label(item).to_lowercase() == typed.to_lowercase());
        found.sort_by_key(|&item| std::cmp::Reverse(self.support(item)));
        found
    }

    /// The items whose whole name this is, punctuation included.
    pub fn by_exact_title(&self, typed: &str) -> Vec<u32> {
        let mut found = self.by_title(typed, None);
        found.retain(|&item| name_and_year(self.items.label(item)).0.eq_ignore_ascii_case(name_and_year(typed).0));
        found
    }

    /// The item with this title, if there is just one.
    pub fn only_title(&self, typed: &str) -> Option<u32> {
        <[u32; 1]>::try_from(self.by_title(typed, None)).ok().map(|[item]| item)
    }

    /// Whether a title is the item's own, spelt a little differently. A sequel's number is no matter of spelling.
    pub fn is_spelling_of(&self, item: u32, typed: &str, year: Option<i32>) -> bool {
        let numbers = |key: &str| -> Vec<String> {
            let is_number =
                |word: &&str| word.contains(char::is_numeric) || word.trim_matches(['i', 'v', 'x']).is_empty();
            key.split(' ').filter(is_number).map(str::to_owned).collect()
        };
        let are_alike = |first: &String, second: &String| {
            let likeness = || strsim::normalized_damerau_levenshtein(first, second);
            first.len().max(second.len()) < 200 && numbers(first) == numbers(second) && likeness() >= 0.8
        };
        let typed = html_escape::decode_html_entities(typed);
        let own = keys(self.items.label(item));
        let is_alike = keys(&typed).iter().any(|key| own.iter().any(|own| are_alike(key, own)));
        is_alike && self.fits_year(item, name_and_year(&typed).1.or(year))
    }

    /// The one item with this id or title, or an error that suggests others.
    pub fn find(&self, typed: &str) -> Result<u32> {
        match self.by_id_or_title(typed).as_slice() {
            &[item] => Ok(item),
            [] => bail!(self.absence(typed)),
            several => bail!(self.ambiguity(typed, several)),
        }
    }

    /// The item with this id, or else those with this title.
    pub fn by_id_or_title(&self, typed: &str) -> Vec<u32> {
        self.items.ids.index(typed.trim()).map_or_else(|| self.by_title(typed, None), |item| vec![item])
    }

    /// The item with this id and those with this title, and then the best known of those whose titles have every word.
    pub fn search(&self, typed: &str, count: usize) -> Vec<u32> {
        let key = simplify(name_and_year(typed).0);
        let words = Vec::from_iter(key.split(' '));
        let titled = self.index().iter().filter(|(title, _)| words.iter().all(|word| title.contains(word)));
        let mut others = Vec::from_iter(titled.flat_map(|(_, items)| items).copied());
        others.sort_unstable_by_key(|&item| (std::cmp::Reverse(self.support(item)), item));
        let all = self.items.ids.index(typed.trim()).into_iter().chain(self.by_title(typed, None)).chain(others);
        let mut listed = foldhash::HashSet::default();
        let found = Vec::from_iter(all.filter(|&item| listed.insert(item)).take(count));
        if found.is_empty() { self.near(typed).into_iter().take(count).collect() } else { found }
    }

    /// Says that nothing has this name, and what comes close. That takes a pass over every title.
    pub fn absence(&self, typed: &str) -> String {
        match self.near(typed).as_slice() {
            [] => format!("no item has the id or title `{typed}`"),
            near => format!("no item has the id or title `{typed}`; did you mean {}?", self.listing(near)),
        }
    }

    pub fn ambiguity(&self, typed: &str, items: &[u32]) -> String {
        format!("`{typed}` may be {}: give the full title or the id", self.listing(items))
    }

    pub fn listing(&self, items: &[u32]) -> String {
        let named = |&item: &u32| format!("\"{}\" (id {})", self.items.label(item), self.items.ids.name(item));
        Vec::from_iter(items.iter().take(5).map(named)).join(", ")
    }

    fn near(&self, typed: &str) -> Vec<u32> {
        let key = simplify(name_and_year(typed).0);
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

impl Lookup for Finder<'_> {
    fn has_id(&self, id: &str) -> bool {
        self.items.ids.index(id).is_some()
    }

    fn knows(&self, typed: &str) -> bool {
        !self.by_id_or_title(typed).is_empty()
    }

    fn knows_exactly(&self, typed: &str) -> bool {
        self.has_id(typed) || !self.by_exact_title(typed).is_empty()
    }
}
