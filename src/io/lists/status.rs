//! Whether a listed title has been seen, in the words of many sites.

use crate::io::names::Names;

pub static COLUMN: Names = Names::new(&[
    "exclusiveshelf",
    "(my|watch|watching|read|reading|list|user)(status|state)(id)?",
    "status|state|shelf|list|watched|seen|read",
    "bookshelves|shelves",
]);

static WORDS: Names = Names::new(&[
    ".*(plan|wish|want|later|backlog|queue|interested|pending|upcoming).*|(watch|reading)list|ptw|ptr|tbr|no|false",
    "(to|will|not(yet)?|un)(be)?(read|watch|see|play|listen|start).*",
    "drop.*|dislike.*|hate.*|abandon.*|dnf|didnotfinish|gaveup|wontwatch",
    "|.*(complet|finish|read|watch|current|hold|paus|stall|seen|play|done|repeat|progress|like|fav|own).*|yes|true",
]);

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Status {
    #[default]
    Seen,
    /// Given up on or disliked: seen, but no sign of liking.
    Dropped,
    Planned,
    /// A word that we do not know, which may mean planned.
    Unclear,
}

/// Words that mean planned in a column of any name.
pub static PLAINLY_PLANNED: Names =
    Names::new(&["wishlist|watchlist|backlog|(plan|want)?to(watch|read|see|play)|planned"]);

impl Status {
    pub fn of(word: &str) -> Self {
        // MyAnimeList's own numbers, with 0 and 1 for a column of flags.
        match (word, WORDS.rank(word)) {
            ("0" | "6", _) | (_, Some(0 | 1)) => Self::Planned,
            ("4", _) | (_, Some(2)) => Self::Dropped,
            ("1" | "2" | "3", _) | (_, Some(_)) => Self::Seen,
            _ => Self::Unclear,
        }
    }

    pub fn is_seen(self) -> bool {
        matches!(self, Self::Seen | Self::Dropped)
    }
}
