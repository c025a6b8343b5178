//! Text as runs of letters. They need no stemmer, stop words or spaces, so they suit any language.

use unicode_normalization::{UnicodeNormalization, char::is_combining_mark};
use unicode_width::UnicodeWidthChar;

const TITLE_RUNS: [usize; 3] = [3, 5, 7];
/// These start only where a word may, so they are about a stem, a word and a pair of words.
const DESCRIPTION_RUNS: [usize; 3] = [5, 8, 13];
/// The rest of a longer text is not read.
const MOST_LETTERS: usize = 3000;

/// The hash of a term. It is the same on every machine.
pub fn term(text: &str) -> u32 {
    crc32c::crc32c(text.as_bytes())
}

pub fn of_title(title: &str) -> Vec<u32> {
    runs(&plain(title), TITLE_RUNS, |_| true).map(term).collect()
}

pub fn of_description(description: &str) -> Vec<u32> {
    runs(&plain(description), DESCRIPTION_RUNS, |letter| letter == ' ' || is_unspaced(letter)).map(term).collect()
}

/// Lower-case words with one space before and after each.
fn plain(text: &str) -> String {
    let text = String::from_iter(text.nfkc().take(MOST_LETTERS)).to_lowercase();
    let words = text.split(|letter: char| !letter.is_alphanumeric() && !is_combining_mark(letter));
    words.filter(|word| !word.is_empty()).fold(" ".into(), |plain, word| plain + word + " ")
}

/// Chinese, Japanese and Korean characters are wide, and each says as much as several letters.
fn worth(letter: char) -> usize {
    if letter.width() == Some(2) { 3 } else { 1 }
}

/// Whether a word may start here without a space: also in Thai, Lao, Tibetan, Burmese and Khmer.
fn is_unspaced(letter: char) -> bool {
    worth(letter) > 1 || matches!(letter, '\u{e00}'..='\u{109f}' | '\u{1780}'..='\u{17ff}')
}

/// From each start, the shortest run that is worth each of the `lengths`.
fn runs(text: &str, lengths: [usize; 3], may_start: fn(char) -> bool) -> impl Iterator<Item = &str> {
    let run = |rest: &str, length: usize| {
        let mut total = 0;
        let (at, last) = rest.char_indices().find(|&(_, letter)| {
            total += worth(letter);
            total >= length
        })?;
        Some(at + last.len_utf8())
    };
    let rests = text.char_indices().filter(move |&(_, letter)| may_start(letter)).map(|(at, _)| &text[at..]);
    rests.flat_map(move |rest| lengths.into_iter().filter_map(move |length| Some(&rest[..run(rest, length)?])))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn runs_cross_words_and_are_shorter_in_wide_characters() {
        let of = |text: &str| Vec::from_iter(runs(&plain(text), TITLE_RUNS, |_| true)).join("|");
        assert_eq!(of("A, Ｂé!"), " a | a bé|a b|a bé | bé|bé ");
        assert_eq!(of("東京都"), " 東| 東京| 東京|東|東京|東京都|京|京都|京都 |都");
        assert_eq!(of("?!"), "");
        assert_eq!(plain("ЁЖ हिन्दी"), " ёж हिन्दी ");
    }
}
