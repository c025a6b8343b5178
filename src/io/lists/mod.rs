//! People's own lists: a table, titles typed a line each, or a MyAnimeList export.

use super::{
    columns::{self, ReadOptions},
    ids::Ids,
    ratings::rating,
    search::Finder,
    sheet::{Sheet, ShortRows},
    source::Blob,
    values,
};
use anyhow::{Context, Result, ensure};
use std::path::Path;

/// The name of a person whose list has no user column.
const ANONYMOUS: &str = "you";

/// One line of a person's list.
#[derive(Clone, Debug)]
pub struct Entry {
    pub(crate) item: String,
    pub(crate) key: Key,
    /// What the row also says of the title, to check `item` against; may be empty.
    pub(crate) title: String,
    pub(crate) rating: Option<f32>,
    /// Given up on: seen, but no sign of liking.
    pub(crate) dropped: bool,
}

/// What names an entry's item.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Key {
    Id,
    Title,
    Either,
    /// From a column called `id` beside titles, which may only number the rows.
    Doubtful,
}

/// What one person has seen, by id or title, with ratings where there are any.
#[derive(Clone, Debug)]
pub struct History {
    /// The name shown beside the person's recommendations.
    pub person: String,
    pub(crate) entries: Vec<Entry>,
}

impl History {
    /// Items that the person liked.
    pub fn liked<Item: ToString>(items: impl IntoIterator<Item = Item>) -> Self {
        Self::of(items.into_iter().map(|item| entry(&item.to_string(), Key::Either, None)).collect())
    }

    /// Items with the person's ratings, on the scale of the training data.
    pub fn rated<Item: ToString>(items: impl IntoIterator<Item = (Item, f32)>) -> Self {
        Self::of(items.into_iter().map(|(item, rating)| entry(&item.to_string(), Key::Either, Some(rating))).collect())
    }

    /// The ids or titles on the list.
    pub fn items(&self) -> impl Iterator<Item = &str> {
        self.entries.iter().map(|entry| entry.item.as_str())
    }

    fn of(entries: Vec<Entry>) -> Self {
        Self { person: ANONYMOUS.into(), entries }
    }
}

fn entry(item: &str, key: Key, rating: Option<f32>) -> Entry {
    Entry { item: item.into(), title: String::new(), key, rating, dropped: false }
}

/// Reads one person's list, or many people's if there is a user column.
/// `finder` tells a title that holds a comma from a title and a rating.
pub(crate) fn read(path: &Path, options: &ReadOptions, finder: &Finder) -> Result<Vec<History>> {
    let blob = Blob::read(path)?;
    let name = blob.name.clone();
    let histories = if blob.bytes.starts_with(b"PAR1") {
        from_table(&Sheet::open(blob, options)?, options, 1)?
    } else {
        let text = blob.into_text()?;
        if text.trim_start().starts_with('<') && text.contains("<myanimelist") {
            vec![from_myanimelist(&text).with_context(|| name.clone())?]
        } else {
            let sheet = Sheet::from_text(name.clone(), text.clone(), options)?;
            match item_position(&sheet, options, finder) {
                Some(position) => from_table(&sheet, options, position)?,
                None => vec![from_lines(&text, options, finder).with_context(|| name.clone())?],
            }
        }
    };
    ensure!(histories.iter().any(|history| !history.entries.is_empty()), "{name} lists no items");
    Ok(histories)
}

/// If the file is a table, where its items would be without a header: after a user column, or first.
fn item_position(sheet: &Sheet, options: &ReadOptions, finder: &Finder) -> Option<usize> {
    let outline = &sheet.outline;
    if options.item_column.is_some() || options.user_column.is_some() {
        return Some(1);
    }
    if outline.names.is_some() {
        let names_items = [columns::ITEM, columns::TITLE, "id"].iter().any(|usual| outline.find(usual).is_some());
        return (outline.width > 1 && names_items).then_some(1);
    }
    let fits = |&position: &usize| {
        let is_row = |row: &&Vec<String>| {
            row.len() > 2
                && finder.knows(&row[position])
                && rating(&row[position + 1]).is_ok_and(|score| score.is_some())
        };
        2 * outline.sample.iter().filter(is_row).count() > outline.sample.len()
            && outline.holds_times(2) == (position == 0)
    };
    [1, 0].into_iter().find(fits)
}

fn from_table(sheet: &Sheet, options: &ReadOptions, item_position: usize) -> Result<Vec<History>> {
    let outline = &sheet.outline;
    let find_columns = || {
        let by_position = Some(item_position).filter(|_| outline.names.is_none() && options.item_column.is_none());
        let user =
            outline.choose(&options.user_column, columns::USER)?.or(by_position.and_then(|item| item.checked_sub(1)));
        let item = outline.choose(&options.item_column, columns::ITEM)?.or(outline.find("id")).or(by_position);
        let title = outline.find(columns::TITLE).filter(|&column| Some(column) != user);
        item.or(title).context("there is no item or title column: name it with --item-column")?;
        let score = outline.rating(options, &[user, item, title])?;
        anyhow::Ok([user, item, title, score, outline.find("mystatus status"), outline.find("year")])
    };
    let wanted = find_columns().with_context(|| sheet.name.clone())?;
    let marks_unrated = |score: &f32| {
        (*score == -1.0 && outline.find("anime").is_some())
            || (*score == 0.0 && outline.find("myscore myrating").is_some())
    };
    let (mut people, mut histories) = (Ids::default(), Vec::<History>::new());
    sheet.rows(wanted, ShortRows::Pad, |[user, item, title, score, status, year]| {
        ensure!(wanted[0].is_none() || !user.is_empty(), "the user is empty");
        ensure!(!item.is_empty() || !title.is_empty(), "the item is empty");
        let person = if user.is_empty() { ANONYMOUS } else { user };
        let index = people.intern(person) as usize;
        if index == histories.len() {
            histories.push(History { person: person.into(), entries: Vec::new() });
        }
        let (item, key) = match item {
            "" => (title, Key::Title),
            _ if !title.is_empty() && wanted[1] == outline.find("id") => (item, Key::Doubtful),
            // An unknown id such as 1917 must not be taken for a title.
            _ if item.parse::<u64>().is_ok() => (item, Key::Id),
            _ => (item, Key::Either),
        };
        let title = if year.is_empty() || title.is_empty() { title.into() } else { format!("{title} ({year})") };
        let entry = Entry { title, ..entry(item, key, rating(score)?.filter(|score| !marks_unrated(score))) };
        histories[index].entries.extend(with_status(entry, status));
        Ok(())
    })?;
    Ok(histories)
}

/// A title that is only planned has not been seen.
fn with_status(entry: Entry, status: &str) -> Option<Entry> {
    (!status.eq_ignore_ascii_case("plan to watch"))
        .then_some(Entry { dropped: status.eq_ignore_ascii_case("dropped"), ..entry })
}

/// A line is an item, or an item and then a rating. Titles need no quotes.
fn from_lines(text: &str, options: &ReadOptions, finder: &Finder) -> Result<History> {
    const SEPARATORS: [&str; 6] = ["\t", ";", "|", "::", ",", " "];
    let unquote = |text: &str| {
        let text = text.trim();
        text.strip_prefix('"')
            .and_then(|text| text.strip_suffix('"'))
            .map_or(text.into(), |inside| inside.replace("\"\"", "\""))
    };
    let mut entries = Vec::new();
    for (number, line) in text
        .split(['\n', '\r'])
        .map(|line| line.trim().trim_end_matches([',', ';']))
        .filter(|line| !line.is_empty())
        .enumerate()
    {
        let whole = unquote(line);
        let is_header = number == 0
            && !finder.knows(&whole)
            && columns::known_names(std::slice::from_ref(&whole), &ReadOptions::default()) > 0;
        let names_items = || {
            [columns::ITEM, columns::TITLE]
                .iter()
                .any(|usual| columns::find(std::slice::from_ref(&whole), usual).is_some())
        };
        ensure!(!is_header || names_items(), "its one column is `{whole}`, and ids or titles are needed");
        if is_header || (line.starts_with('#') && !finder.knows(&whole)) {
            continue;
        }
        // `Toy Story 2` is a title, but `Toy Story,2` is a rating, though both simplify to the same words.
        let cuts = SEPARATORS.iter().filter_map(|separator| Some((*separator, line.rsplit_once(separator)?)));
        let mut rated = cuts.filter_map(|(separator, (item, score))| {
            Some((separator, unquote(item), values::number(&unquote(score))?))
        });
        let is_rating = |(separator, item, _): &(&str, String, f32)| match *separator {
            " " => finder.has_id(item) || (item.ends_with(')') && finder.knows(item)),
            _ => finder.knows(item) || !finder.knows(&whole),
        };
        if let Some((_, item, score)) = rated.find(is_rating) {
            entries.push(entry(
                &item,
                Key::Either,
                Some(score).filter(|_| options.rating_column.as_deref() != Some("none")),
            ));
        } else {
            if let Some((item, score)) = line
                .rsplit_once([',', ';', '\t'])
                .filter(|(item, _)| finder.has_id(item.trim()) && !finder.knows(&whole))
            {
                rating(score).with_context(|| format!("the entry for `{item}`"))?;
            }
            entries.push(entry(&whole, Key::Either, None));
        }
    }
    Ok(History::of(entries))
}

fn from_myanimelist(text: &str) -> Result<History> {
    let document = roxmltree::Document::parse(text.trim_start()).context("the MyAnimeList export is damaged")?;
    let mut entries = Vec::new();
    for anime in document.root_element().children().filter(|node| node.has_tag_name("anime")) {
        let field = |name: &str| {
            anime.children().find(|node| node.has_tag_name(name)).and_then(|node| node.text()).unwrap_or("").trim()
        };
        let id = field("series_animedb_id");
        let score = rating(field("my_score")).with_context(|| format!("anime {id}"))?.filter(|&score| score != 0.0);
        let (item, key) = if id.is_empty() { (field("series_title"), Key::Title) } else { (id, Key::Id) };
        entries.extend(with_status(entry(item, key, score), field("my_status")));
    }
    Ok(History::of(entries))
}
