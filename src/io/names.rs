//! The usual names of columns.

use super::options::ReadOptions;
use regex::RegexSet;
use std::sync::OnceLock;

/// Patterns of simplified names, the most telling first. Two columns that fit one pattern are two readings.
pub struct Names {
    patterns: &'static [&'static str],
    compiled: OnceLock<RegexSet>,
}

/// Replaces `KIND` in a pattern.
const KINDS: &str = "(movie|film|anime|seriesanimedb|book|product|song|track|game|show|article|business|recipe|joke|\
    video|artikel|produkt)";

pub static USER: Names = Names::new(&[
    "userid",
    "user",
    "(customer|reviewer|member|person|viewer|reader|player|client|rater|usuario|utilisateur|benutzer|nutzer|kunde)id",
    "(visitor|account|profile|u)id",
    "customer|reviewer|member|person|viewer|reader|player|client|rater|usuario|utilisateur|benutzer|nutzer|kunde",
    "username|visitor|account",
    "profile(name)?",
]);
pub static ITEM: Names = Names::new(&[
    "itemid",
    "item",
    "KINDid",
    "(content|mal|i)id",
    "parentasin",
    "isbn",
    "isbn13|(asin|sku)(id)?|(stock|item|product)(code|no|number)",
    "KIND",
]);
/// What is the item only where nothing narrower is named.
pub static GROUP: Names = Names::new(&["(artist|series)id", "artist(name)?|series|content|mal"]);
pub static TITLE: Names =
    Names::new(&["title", "(KIND|item|series)title", "(KIND|item)name", "name|titel|titre|titulo"]);
/// Any column that may identify a row's item, in a titles file or a person's list.
pub static ANY_ID: Names = Names::new(&[".*id|const|isbn.*|asin|sku"]);
pub static RATING: Names = Names::new(&[
    "(user|my|your|book|movie)?rating",
    "(my|user|your)score|ratings|yourated",
    "score|stars|starrating|overall",
    "rate|grade|bewertung",
    "vote|note|nota",
]);
pub static ORDER: Names = Names::new(&["(order|invoice)(id|no|number)"]);
pub static COUNT: Names =
    Names::new(&["weight", "(play|listen|click|view|purchase)(s|count)|count|quantity|qty|hours|playtime"]);
pub static EVENT: Names =
    Names::new(&["(event|feedback|action|interaction|behaviou?r|reaction|activity|swipe)(type|kind|name)?"]);
pub static TIME: Names = Names::new(&[
    "timestamp|unix(review)?time",
    "datetime|ts|ratedat|daterated|ratingdate",
    "date|datum|review(date|time)",
    "time",
    "updatedat",
    "createdat",
    ".*(date|time|timestamp)",
]);
pub static GENRES: Names = Names::new(&["genres?", "categor(y|ies)", "tags"]);
/// Not Goodreads' `Year Published`, which is the edition's.
pub static YEAR: Names = Names::new(&[
    "originalpublicationyear",
    "year|jahr|annee|ano",
    "(KIND|release|start|publication)year|yearof(release|publication)",
    "released|releasedate|premiered",
]);
/// Columns of numbers that nobody would take for ratings.
pub static NOT_RATING: Names =
    Names::new(&["|unnamed0|index|indexlevel0|.*(id|no|nr|number|code|year|price|cost|amount|total|revenue)|age|zip"]);

/// Lower case, without accents, punctuation, or RecBole's `:token`.
pub fn simplify(name: &str) -> String {
    let types = [":token", ":token_seq", ":float", ":float_seq"];
    let name = types.iter().find_map(|ending| name.strip_suffix(ending)).unwrap_or(name);
    deunicode::deunicode(name).chars().filter(char::is_ascii_alphanumeric).collect::<String>().to_lowercase()
}

impl Names {
    pub const fn new(patterns: &'static [&'static str]) -> Self {
        Self { patterns, compiled: OnceLock::new() }
    }

    /// The first pattern that a name fits.
    pub fn rank(&self, name: &str) -> Option<usize> {
        let whole = |pattern: &&str| format!("(?-u)^(?:{})$", pattern.replace("KIND", KINDS).replace('.', r"\w"));
        let compile = || RegexSet::new(self.patterns.iter().map(whole)).expect("the patterns are valid");
        self.compiled.get_or_init(compile).matches(&simplify(name)).iter().next()
    }

    pub fn has(&self, name: &str) -> bool {
        self.rank(name).is_some()
    }
}

/// How many of the roles that we know, or that an option names, these cells would fill as a header.
pub fn count_known(cells: &[String], options: &ReadOptions) -> usize {
    let chosen = [&options.user_column, &options.item_column, &options.rating_column, &options.time_column];
    let given = chosen.into_iter().flatten().filter(|name| name.parse::<usize>().is_err() && cells.contains(name));
    let words = || cells.iter().filter(|cell| cell.len() < 60 && cell.contains(char::is_alphabetic));
    let roles = [&USER, &ITEM, &GROUP, &TITLE, &RATING, &TIME, &GENRES, &COUNT];
    given.count() + roles.iter().filter(|names| words().any(|word| names.has(word))).count()
}

/// What a column's or a file's name says that its items are: `movie`, `anime`, `book` and so on, or nothing.
pub fn subject(name: &str) -> &'static str {
    const STARTS: [(&str, &[&str]); 7] = [
        ("imdb", &["imdb"]),
        ("tmdb", &["tmdb"]),
        ("movie", &["movie", "film", "uitem"]),
        ("anime", &["anime", "seriesanimedb", "malid"]),
        ("book", &["book", "isbn", "goodreads"]),
        ("music", &["song", "track", "artist"]),
        ("game", &["game"]),
    ];
    let name = simplify(name);
    let found = STARTS.iter().find(|(_, starts)| starts.iter().any(|start| name.starts_with(start)));
    found.map_or("", |(subject, _)| subject)
}
