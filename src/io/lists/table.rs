//! A list with columns: one's own table, or an export from Letterboxd, IMDb or Goodreads.

use super::{ANONYMOUS, Entry, History, Lookup, Origin, Status, status};
use crate::io::{
    columns::Outline,
    names::{self, Names},
    options::ReadOptions,
    ratings,
    signal::{self, Signal},
    table::{Places, ShortRows, Table},
    times::Times,
    values,
};
use anyhow::{Context, Result, ensure};
use polars::prelude::{Column, PlIndexMap};

static KIND: Names = Names::new(&["(title|media)?type"]);
static NO_FILM: Names = Names::new(&["(tv|podcast)?(series|show|episode|season)|(video)?game"]);
static AUTHOR: Names = Names::new(&["authors?|isbn.*"]);
static POSITION: Names = Names::new(&["position"]);
static ID: Names = Names::new(&["id|const|imdbid|tmdbid"]);
/// Where 0 means unrated.
static OWN_RATING: Names = Names::new(&["myscore|myrating"]);
/// Letterboxd's watchlist differs from its other exports only in name. IMDb's has a column of positions.
static WATCHLIST: Names = Names::new(&[".*(watchlist|wishlist).*"]);

pub fn names_items(outline: &Outline) -> bool {
    [&names::ITEM, &names::TITLE, &ID].iter().any(|usual| outline.find(usual).is_some())
}

/// Where the items of a table without a header are: after a user column, or before a rating and a time.
pub fn unnamed_item(outline: &Outline, lookup: &dyn Lookup) -> Option<usize> {
    let fits = |&item: &usize| {
        let is_row =
            |row: &&Vec<String>| row.len() > 2 && lookup.knows(&row[item]) && values::number(&row[item + 1]).is_some();
        2 * outline.sample.iter().filter(is_row).count() > outline.sample.len() && outline.holds_times(2) == (item == 0)
    };
    // In `Heat,1995,4` the first column is no user.
    let leads_with_titles = outline.mostly(0, |cell| !lookup.has_id(cell) && lookup.knows(cell));
    let has_years = outline.mostly(1, |cell| cell.parse().is_ok_and(|year: u16| (1870..2100).contains(&year)));
    [1, 0].into_iter().find(fits).filter(|_| !(leads_with_titles && has_years)).filter(|_| outline.names.is_none())
}

struct Roles {
    user: Option<usize>,
    id: Option<usize>,
    title: Option<usize>,
    year: Option<usize>,
    status: Option<usize>,
    time: Option<usize>,
    signal: Signal,
}

impl Roles {
    fn find(outline: &Outline, options: &ReadOptions, lookup: &dyn Lookup) -> Result<Self> {
        let by_position = (outline.names.is_none() && options.item_column.is_none()).then(|| {
            unnamed_item(outline, lookup).unwrap_or(options.user_column.is_some().into()).min(outline.width - 1)
        });
        let user = outline.choose(&options.user_column, &names::USER, "user")?;
        let user = user.or(by_position.and_then(|item| item.checked_sub(1)));
        let title = outline.find(&names::TITLE).filter(|&column| Some(column) != user);
        let id = match &options.item_column {
            Some(chosen) => outline.given(chosen)?,
            None => by_position.or_else(|| id_column(outline, title, lookup)),
        };
        id.or(title).with_context(|| {
            format!("there is no item or title column among {}: name it with --item-column", outline.listing())
        })?;
        let year = outline.find(&names::YEAR);
        let has_plans = |&column: &usize| {
            Some(column) != title && outline.cells(column).any(|cell| status::PLAINLY_PLANNED.has(cell))
        };
        let status = outline.find(&status::COLUMN).or_else(|| (0..outline.width).find(has_plans));
        let time = match &options.time_column {
            Some(chosen) => outline.given(chosen)?,
            None if outline.names.is_none() => (2..outline.width).find(|&at| Some(at) != id && outline.holds_times(at)),
            None => ratings::named_time(outline).filter(|&column| Some(column) != year),
        };
        let mut taken = vec![user, id, title, year, status, time];
        taken.extend(outline.ranked(&names::ANY_ID).into_iter().map(|(_, column)| Some(column)));
        // The other numbers of a site's export describe the title, not the person.
        taken.extend((0..outline.width).map(Some).filter(|_| site(outline).is_some()));
        Ok(Self { user, id, title, year, status, time, signal: Signal::find(outline, options, &taken)? })
    }
}

/// Of the columns of ids, the one that the catalogue knows best.
fn id_column(outline: &Outline, title: Option<usize>, lookup: &dyn Lookup) -> Option<usize> {
    let numbers_rows = |column: usize| {
        let numbers: Vec<usize> = outline.cells(column).filter_map(|cell| cell.parse().ok()).collect();
        numbers.first().is_some_and(|&first| first < 2 && numbers.iter().copied().eq(first..first + numbers.len()))
    };
    let vague = outline.ranked(&ID).into_iter().filter(|&(_, column)| title.is_none() || !numbers_rows(column));
    let groups = outline.ranked(&names::GROUP).into_iter().filter(|_| title.is_none());
    let columns = outline.ranked(&names::ITEM).into_iter().chain(vague).chain(groups).map(|(_, column)| column);
    columns.rev().max_by_key(|&column| outline.cells(column).filter(|cell| lookup.has_id(plain_id(cell))).count())
}

/// Goodreads writes an ISBN as `="034545104X"`.
fn plain_id(cell: &str) -> &str {
    cell.strip_prefix("=\"").and_then(|inside| inside.strip_suffix('"')).unwrap_or(cell)
}

/// The site that exports these columns.
fn site(outline: &Outline) -> Option<Origin> {
    let has = |wanted: &str| outline.names.iter().flatten().any(|name| names::simplify(name) == wanted);
    let (subject, scale) = match () {
        () if has("letterboxduri") => ("screen", [0.5, 5.0]),
        () if has("const") => ("screen", [1.0, 10.0]),
        () if has("exclusiveshelf") => ("book", [1.0, 5.0]),
        () if has("seriesanimedbid") => ("anime", [1.0, 10.0]),
        () => return None,
    };
    Some(Origin {
        subject,
        is_myanimelist: subject == "anime",
        site_scale: Some(scale),
        is_file: true,
        numbered_by: None,
    })
}

pub fn read(table: &Table, options: &ReadOptions, lookup: &dyn Lookup) -> Result<Vec<History>> {
    let outline = &table.outline;
    let roles = Roles::find(outline, options, lookup).with_context(|| table.name.clone())?;
    let named = roles.id.map_or("", |column| names::subject(outline.name(column)));
    let numbered_by = ["imdb", "tmdb"].into_iter().find(|site| *site == named && options.item_column.is_none());
    let subject = match named {
        "imdb" | "tmdb" => "screen",
        "" if outline.find(&AUTHOR).is_some() => "book",
        named => named,
    };
    let origin = site(outline).unwrap_or(Origin { subject, numbered_by, is_file: true, ..Origin::default() });
    let file = table.name.rsplit(['/', '\\']).next().unwrap_or_default();
    let is_watchlist = origin.site_scale.is_some() && (WATCHLIST.has(file) || outline.find(&POSITION).is_some());
    let has_own_rating = roles.signal.column().is_some_and(|column| OWN_RATING.has(outline.name(column)));
    let is_unrated =
        |rating: f32| rating.is_nan() || (rating == -1.0 && subject == "anime") || (rating == 0.0 && has_own_rating);

    let mut entries = Vec::new();
    let mut times = Vec::new();
    let wanted = [
        roles.user,
        roles.id,
        roles.title,
        roles.year,
        roles.status,
        outline.find(&KIND),
        roles.signal.column(),
        roles.time,
    ];
    table.rows(&wanted, ShortRows::Pad, |cells| {
        let [user, id, title, year, status, kind, value, time] = cells.try_into()?;
        ensure!(roles.user.is_none() || !user.is_empty(), "the user is empty");
        let is_no_film = NO_FILM.has(kind);
        ensure!(!id.is_empty() || !title.is_empty() || is_no_film, "the item is empty");
        let value = roles.signal.value(value, outline, options)?;
        let rating = matches!(roles.signal, Signal::Ratings(_)).then_some(value).filter(|&rating| !is_unrated(rating));
        let status = match Status::of(status) {
            Status::Unclear if rating.is_some() => Status::Seen,
            _ if value == signal::VOID || (is_watchlist && rating.is_none()) => Status::Planned,
            _ if matches!(roles.signal, Signal::Events(_)) && value == 0.0 => Status::Dropped,
            status => status,
        };
        // An unknown id such as 1917 must not be taken for a title, unless the column is one of titles too.
        let is_typed = roles.title.is_none()
            && (id.parse::<u64>().is_err()
                || roles.id.is_some_and(|at| !outline.mostly(at, |id| id.parse::<u64>().is_ok())));
        let year = values::year(year);
        let amount = roles.signal.weighs().then_some(value);
        let id = plain_id(id).into();
        let entry = Entry { id, title: title.into(), is_typed, year, is_no_film, rating, status, amount, day: None };
        entries.push((if user.is_empty() { ANONYMOUS } else { user }.to_owned(), entry));
        times.extend(roles.time.map(|_| time.to_owned()));
        Ok(())
    })?;
    let days = days_of(&times, options).with_context(|| table.name.clone());
    let bad_times = days.as_ref().err().map(|error| format!("{error:#}"));
    let mut days = days.unwrap_or_default().into_iter();
    let mut people = PlIndexMap::<String, Vec<Entry>>::default();
    for (person, entry) in entries {
        people.entry(person).or_default().push(Entry { day: days.next(), ..entry });
    }
    let history = |(person, entries)| History { person, bad_times: bad_times.clone(), ..History::of(entries, origin) };
    Ok(people.into_iter().map(history).collect())
}

fn days_of(cells: &[String], options: &ReadOptions) -> Result<Vec<f64>> {
    if cells.iter().all(|cell| values::is_missing(cell)) {
        return Ok(Vec::new());
    }
    let places = Places::counted("entry");
    let (ticks, clock) =
        Times::read(&Column::new("time".into(), cells), None, &places)?.resolve(options.dates, &mut Vec::new())?;
    Ok(ticks.into_iter().map(|tick| clock.day(tick)).collect())
}
