//! What a row says of its user and item: a rating, a count, or a kind of event.

use super::{
    columns::Outline,
    limits::LARGEST_RATING,
    names::{self, Names},
    options::{Decimal, ReadOptions},
    table::Places,
    values::{self, as_text},
};
use anyhow::{Context, Result, bail, ensure};
use polars::prelude::*;
use std::collections::BTreeSet;

/// The value of a row that was seen but not rated.
pub const UNRATED: f32 = f32::NAN;
/// The value of a row that is no event at all, such as a count of 0.
pub const VOID: f32 = f32::NEG_INFINITY;

static LIKED: Names = Names::new(&[
    "(page|product|item)?(view|click|like|love|play|listen|watch|read|buy|purchase|order|save|share|star|visit)(e?d|s)?",
    "completed?|delivered|shipped|paid|watching",
    "(addto)?(cart|basket|wishlist)|fav(ou?rite)?d?|bookmark(ed)?|transaction|checkout|bought|pv|thumbs?up|upvoted?",
]);
pub(super) static NOT_LIKED: Names = Names::new(&[
    "dislike.*|unlike.*|hated?|thumbs?down|downvoted?|notinterested|skip(ped)?|removefrom.*|dropped|plan(ned|to.*)|cancell?ed|refund(ed)?|return(ed)?",
]);

/// The column that holds each row's value, and how to read it.
#[derive(Clone, Copy)]
pub enum Signal {
    /// Every row is a click.
    Clicks,
    Ratings(usize),
    /// A count above 0 is a click of that weight, and one below 0 is a return.
    Counts(usize),
    /// Each kind has a weight, and what was seen but not liked has 0.
    Events(usize),
}

/// What a column of ratings or counts has shown of its commas and points.
#[derive(Default)]
pub struct Punctuation {
    /// The first number such as `1,200`, and the first such as `1.200`, with their places.
    doubtful: [Option<String>; 2],
    has_decimal_comma: bool,
    has_decimal_point: bool,
    /// Counts that are written to three places would have no number without a mark.
    has_whole_count: bool,
}

impl Signal {
    /// A column of numbers under an unknown name is never passed over in silence, nor is a dislike.
    pub fn find(outline: &Outline, options: &ReadOptions, taken: &[Option<usize>]) -> Result<Self> {
        let spare = || (0..outline.width).filter(|&column| !taken.contains(&Some(column)));
        let is_chosen = |option: &Option<String>| option.as_deref().is_some_and(|column| column != "none");
        let wants_clicks = is_chosen(&options.weight_column) || !options.events.is_empty();
        ensure!(
            !wants_clicks || !is_chosen(&options.rating_column),
            "--weight-column and --events read clicks, so leave out --rating-column"
        );
        let holds_values =
            |column: usize| outline.mostly(column, |cell| values::number(cell).or(values::verdict(cell)).is_some());
        if !wants_clicks && let Some(column) = outline.choose(&options.rating_column, &names::RATING, "rating")? {
            let is_remark = names::simplify(outline.name(column)).starts_with("not") && !holds_values(column);
            if !is_remark || options.rating_column.is_some() {
                return Ok(Self::Ratings(column));
            }
        }
        let names_kinds = |&column: &usize| {
            let is_known = |cell: &str| LIKED.has(cell) || NOT_LIKED.has(cell);
            let is_listed = |cell: &str| options.events.iter().any(|(kind, _)| kind.eq_ignore_ascii_case(cell));
            let is_status = names::simplify(outline.name(column)).ends_with("status")
                && outline.cells(column).any(|cell| NOT_LIKED.has(cell));
            is_status || outline.mostly(column, |cell| is_known(cell) || is_listed(cell))
        };
        let mut events = outline.choose(&options.event_column, &names::EVENT, "event")?;
        if options.event_column.is_none() {
            events = events.or_else(|| spare().find(names_kinds));
        }
        ensure!(events.is_some() || options.events.is_empty(), "--events needs a column: name it with --event-column");
        let counts = outline.choose(&options.weight_column, &names::COUNT, "weight")?;
        let is_open = !wants_clicks && options.rating_column.is_none();
        let mut unexplained = spare()
            .filter(|&column| is_open && ![events, counts].contains(&Some(column)) && !outline.holds_times(column));
        if outline.names.is_none() {
            let filled = Vec::from_iter(unexplained.filter(|&column| outline.cells(column).next().is_some()));
            if let Some(&column) = filled.first() {
                // Digits in groups count, so that a doubt about the decimal mark is reported as that.
                let is_digits = |cell: &str| cell.bytes().all(|byte| byte.is_ascii_digit() || b",.".contains(&byte));
                let may_be_ratings = |column: usize| holds_values(column) || outline.mostly(column, is_digits);
                let numeric = filled.iter().filter(|&&column| may_be_ratings(column)).count();
                let may_end_in_time = outline.width == 4 && column == 2;
                ensure!(
                    (may_be_ratings(column) || outline.sample.len() < 3)
                        && events.is_none()
                        && (numeric == 1 || may_end_in_time),
                    "it has no header, and more columns than user, item, rating and time: name them with --item-column, \
                     --rating-column (or none), --weight-column and --time-column"
                );
                return Ok(Self::Ratings(column));
            }
        } else if let Some(column) =
            unexplained.find(|&at| holds_values(at) && !names::NOT_RATING.has(outline.name(at)))
        {
            bail!(
                "there is no rating column, but {} may hold ratings: pass --rating-column {position}, or \
                 --weight-column {position} if they are counts, or --rating-column none to read clicks",
                outline.label(column),
                position = column + 1
            );
        }
        Ok(match (events, counts) {
            (Some(column), _) if !is_chosen(&options.weight_column) || !options.events.is_empty() => {
                Self::Events(column)
            }
            (_, Some(column)) => Self::Counts(column),
            _ => Self::Clicks,
        })
    }

    pub fn column(self) -> Option<usize> {
        match self {
            Self::Clicks => None,
            Self::Ratings(column) | Self::Counts(column) | Self::Events(column) => Some(column),
        }
    }

    /// Whether its values are amounts.
    pub fn weighs(self) -> bool {
        matches!(self, Self::Counts(_) | Self::Events(_))
    }

    pub fn role(self) -> &'static str {
        match self {
            Self::Clicks | Self::Ratings(_) => "rating",
            Self::Counts(_) => "count",
            Self::Events(_) => "event",
        }
    }

    /// The rating or the amount in one trimmed cell.
    pub fn value(self, cell: &str, outline: &Outline, options: &ReadOptions) -> Result<f32> {
        match self {
            Self::Clicks => Ok(1.0),
            Self::Ratings(_) => rating(cell, options),
            Self::Counts(_) if values::is_missing(cell) => Ok(VOID),
            Self::Counts(_) => {
                let count = number(cell, options).or_else(|| grouped_number(cell));
                let count =
                    count.or(values::verdict(cell)).with_context(|| format!("the count `{cell}` is not a number"))?;
                Ok(amount_of(count))
            }
            Self::Events(_) if cell.is_empty() => Ok(VOID),
            Self::Events(column) => event(cell, column, outline, options),
        }
    }

    /// The value of each cell of a column.
    pub fn values(
        self,
        cells: &Column,
        places: &Places,
        outline: &Outline,
        options: &ReadOptions,
    ) -> Result<(Vec<f32>, Punctuation)> {
        let mut punctuation = Punctuation::default();
        if let Some(values) = self.plain_values(cells, options) {
            punctuation.has_decimal_point = cells.dtype().is_float();
            punctuation.has_whole_count = matches!(self, Self::Counts(_)) && cells.dtype().is_integer();
            return Ok((values, punctuation));
        }
        let cells = as_text(cells)?;
        let mut known = PlHashMap::default();
        let value = |(row, cell)| {
            if let Some(&value) = known.get(cell) {
                return Ok(value);
            }
            if matches!(self, Self::Ratings(_) | Self::Counts(_)) && options.decimal.is_none() {
                punctuation.observe(cell, || places.of(row));
                punctuation.has_whole_count |= matches!(self, Self::Counts(_)) && cell.parse::<i64>().is_ok();
            }
            let value = self.value(cell, outline, options).with_context(|| places.of(row))?;
            known.insert(cell, value);
            Ok(value)
        };
        let values = cells.iter().map(values::trimmed).enumerate().map(value).collect::<Result<_>>()?;
        Ok((values, punctuation))
    }

    /// The values of a column that polars has already read as sound numbers.
    fn plain_values(self, cells: &Column, options: &ReadOptions) -> Option<Vec<f32>> {
        let has_marks = options.unrated.as_ref().is_some_and(|marks| !marks.is_empty());
        match self {
            Self::Clicks => return Some(vec![1.0; cells.len()]),
            Self::Ratings(_) | Self::Counts(_)
                if cells.dtype().is_primitive_numeric() && !cells.has_nulls() && !has_marks => {}
            _ => return None,
        }
        let numbers = cells.cast(&DataType::Float32).ok()?;
        let mut values = Vec::from_iter(numbers.f32().ok()?.data_views()).concat();
        let is_sound = values.iter().fold(true, |is_sound, value| is_sound & (value.abs() <= LARGEST_RATING));
        if matches!(self, Self::Counts(_)) {
            values.iter_mut().for_each(|value| *value = amount_of(*value));
        }
        is_sound.then_some(values)
    }
}

fn amount_of(count: f32) -> f32 {
    /// Sums of amounts must stay finite.
    const LARGEST: f32 = 1e20;
    if count == 0.0 { VOID } else { count.clamp(-LARGEST, LARGEST) }
}

fn number(cell: &str, options: &ReadOptions) -> Option<f32> {
    match options.decimal {
        Some(Decimal::Point) => values::number(&cell.replace(',', "")),
        Some(Decimal::Comma) => values::number(&cell.replace('.', "")),
        None => values::number(cell),
    }
}

/// A number such as `1,234,567`, `1 200` or `1.234,5`. Of two different marks, the last begins the fraction.
fn grouped_number(cell: &str) -> Option<f32> {
    let digits = |text: &str| text.replace(|mark: char| mark.is_whitespace() || ",.".contains(mark), "");
    let is_marked_once = |&at: &usize| cell.matches(&cell[at..=at]).count() == 1;
    match cell.rfind([',', '.']).filter(is_marked_once) {
        Some(at) => values::number(&format!("{}.{}", digits(&cell[..at]), &cell[at + 1..])),
        None => values::number(&digits(cell)),
    }
}

/// A trimmed cell of a rating column, or [`UNRATED`].
pub fn rating(cell: &str, options: &ReadOptions) -> Result<f32> {
    let number = number(cell, options);
    let is_mark = |mark: &String| mark == cell || (number.is_some() && values::number(mark) == number);
    if cell.is_empty() || options.unrated.iter().flatten().any(is_mark) {
        return Ok(UNRATED);
    }
    match number.or_else(|| values::verdict(cell)) {
        Some(rating) if rating.abs() <= LARGEST_RATING => Ok(rating),
        Some(_) => bail!(
            "the rating `{cell}` is beyond the limit of ±{LARGEST_RATING}; --rating-column chooses another column"
        ),
        None if values::number(&cell.replace([',', '.'], "")).is_some() => {
            bail!("the rating `{cell}` groups thousands: pass --decimal point or --decimal comma")
        }
        None => bail!("the rating `{cell}` is not a finite number; if it means \"not rated\", pass --unrated '{cell}'"),
    }
}

/// A purchase says more than a basket or a like, and those more than a view.
fn usual_weight(kind: &str) -> f32 {
    static BOUGHT: Names =
        Names::new(&["(buy|purchase|order)(e?d|s)?|bought|transaction|checkout|delivered|shipped|paid"]);
    static CHOSEN: Names = Names::new(&[
        "(like|love|save|share|star)(e?d|s)?|(addto)?(cart|basket|wishlist)|fav(ou?rite)?d?|bookmark(ed)?|thumbs?up|upvoted?",
    ]);
    let weights = [(&NOT_LIKED, 0.0), (&BOUGHT, 5.0), (&CHOSEN, 3.0)];
    weights.into_iter().find(|(kinds, _)| kinds.has(kind)).map_or(1.0, |(_, weight)| weight)
}

/// Without `--events`, a kind of event is a click only if it is plainly a liking, or is the only kind.
fn event(kind: &str, column: usize, outline: &Outline, options: &ReadOptions) -> Result<f32> {
    if let Some((_, weight)) = options.events.iter().find(|(listed, _)| listed.to_lowercase() == kind.to_lowercase()) {
        return Ok(weight.max(0.0));
    }
    let is_only_kind = outline.cells(column).all(|other| other == kind) && !NOT_LIKED.has(kind);
    if options.events.is_empty() && (LIKED.has(kind) || is_only_kind) {
        return Ok(usual_weight(kind));
    }
    let kinds: BTreeSet<&str> = outline.cells(column).chain([kind]).collect();
    let weights = kinds.iter().take(12).map(|kind| format!("{kind}={}", usual_weight(kind)));
    bail!(
        "{} has the event `{kind}`, which may not be a liking: weigh every kind, as in --events '{}', \
         where 0 is seen but not liked, or pass --event-column none",
        outline.label(column),
        Vec::from_iter(weights).join(",")
    )
}

/// Whether a number's mark may group thousands, if it has that mark.
fn may_group(cell: &str, mark: char) -> Option<bool> {
    let (whole, fraction) = cell.trim_start_matches('-').split_once(mark)?;
    Some(fraction.len() == 3 && (1..=3).contains(&whole.len()) && !whole.starts_with('0'))
}

/// Whether a number is like `4.5`, and unlike `4` or `1.200`.
pub fn has_decimal_point(cell: &str) -> bool {
    may_group(cell, '.') == Some(false) && cell.matches('.').count() == 1
}

impl Punctuation {
    fn observe(&mut self, cell: &str, place: impl Fn() -> String) {
        for (mark, doubtful) in [',', '.'].into_iter().zip(&mut self.doubtful) {
            if may_group(cell, mark) == Some(true) {
                doubtful.get_or_insert_with(|| format!("`{cell}` on {}", place()));
            }
        }
        self.has_decimal_comma |= may_group(cell, ',') == Some(false);
        self.has_decimal_point |= has_decimal_point(cell);
    }

    pub fn append(&mut self, later: Self) {
        self.has_decimal_comma |= later.has_decimal_comma;
        self.has_decimal_point |= later.has_decimal_point;
        self.has_whole_count |= later.has_whole_count;
        self.doubtful.iter_mut().zip(later.doubtful).for_each(|(first, later)| *first = first.take().or(later));
    }

    /// `1,200` is 1.2 only beside a number such as `4,5`. There `1.200` is in doubt, as it is among whole counts.
    pub fn check(&self) -> Result<()> {
        let [with_comma, with_point] = self.doubtful.each_ref().map(Option::as_ref);
        let points_may_group = self.has_decimal_comma || (self.has_whole_count && !self.has_decimal_point);
        let example = with_comma.filter(|_| !self.has_decimal_comma).or(with_point.filter(|_| points_may_group));
        let Some(example) = example else { return Ok(()) };
        bail!(
            "the number {example} is ambiguous, since its mark may group thousands or begin decimals: \
             pass --decimal point or --decimal comma"
        )
    }
}
