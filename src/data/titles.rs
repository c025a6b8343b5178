//! Joining a table of titles, genres, descriptions and vectors to the rated items.

use super::{
    catalogue::{Catalogue, Details},
    ids::Ids,
    vectors::VectorReader,
};
use crate::io::{
    columns::Outline,
    names::{self, Names},
    options::ReadOptions,
    source::Blob,
    table::{ShortRows, Table},
    values,
};
use anyhow::{Context, Result, bail, ensure};

/// The flag columns of MovieLens 100K's `u.item`, from its seventh.
const ML_100K_GENRES: &str = "Action Adventure Animation Children's Comedy Crime Documentary Drama Fantasy Film-Noir \
    Horror Musical Mystery Romance Sci-Fi Thriller War Western";
static KIND: Names = Names::new(&["type"]);
static OTHER_GENRES: Names = Names::new(&["class"]);
static OTHER_TITLE: Names = Names::new(&["artist(name)?", "description"]);
/// Every such column is part of the description.
static TEXT: Names = Names::new(&[
    "(KIND|item|short|long)?(description|desc|summary)|descripcion|beschreibung",
    "overview|synopsis|abstract|plot|text|body|about|tagline|subtitle|keywords|tags",
    "authors?|directors?|cast|artist(name)?|brand|manufacturer|publisher|studios?",
]);

/// A row's details, and its id in each column that may hold one.
struct Row {
    ids: Vec<String>,
    details: Details,
}

impl Catalogue {
    pub(super) fn read_titles(&mut self, blob: &Blob, id_column: Option<&str>) -> Result<String> {
        let file = blob.name.rsplit(['/', '\\']).next().unwrap_or_default();
        let options = ReadOptions { separator: file.starts_with("u.item").then(|| "|".into()), ..Default::default() };
        let suits = |outline: &Outline| outline.find(&names::TITLE).is_some() && outline.find(&names::USER).is_none();
        let note = self.add_titles(&Table::open(blob, &options, suits)?, id_column)?;
        self.learn_subject(file);
        Ok(note)
    }

    /// Adds a table of titles, and says how many of the items so far it covers.
    pub(super) fn add_titles(&mut self, table: &Table, id_column: Option<&str>) -> Result<String> {
        let name = || table.name.clone();
        let candidates = id_columns(&table.outline, id_column).with_context(name)?;
        let (rows, extras) = read_rows(table, &candidates)?;
        let (chosen, covered) = self.choose_join(&rows, &candidates, &table.outline).with_context(name)?;
        let rated = self.ids.len();
        for Row { ids, details } in rows.into_iter().filter(|row| !values::is_missing(&row.ids[chosen])) {
            // A footer or a stray line describes nothing.
            if !details.is_blank() {
                self.describe(&ids[chosen], details);
            }
        }
        self.learn_subject(table.outline.name(candidates[chosen]));
        Ok(format!(
            "{}: details for {covered} of {rated} items by {}, and {} more that nobody rated{extras}",
            table.name,
            table.outline.label(candidates[chosen]),
            self.ids.len() - rated
        ))
    }

    /// Which of the candidates holds the ratings' ids, and how many of the rated items it covers.
    fn choose_join(&self, rows: &[Row], candidates: &[usize], outline: &Outline) -> Result<(usize, usize)> {
        let coverage = |candidate: usize| {
            let known = rows.iter().map(|row| &row.ids[candidate]).filter(|id| self.ids.index(id).is_some());
            known.collect::<Ids>().len()
        };
        let covered: Vec<usize> = (0..candidates.len()).map(coverage).collect();
        let best = (0..candidates.len()).rev().max_by_key(|&candidate| covered[candidate]).unwrap_or(0);
        ensure!(
            covered[best] > 0,
            "it describes none of the rated items, such as `{}`: its ids must be those of the ratings, \
             and --items-column names their column",
            self.ids.name(0)
        );
        let differs = |other: usize| rows.iter().any(|row| row.ids[other] != row.ids[best]);
        let is_as_good = |other: usize| 100 * covered[other] >= 95 * covered[best];
        if let Some(rival) = (0..candidates.len()).find(|&other| is_as_good(other) && differs(other)) {
            let [best, rival] = [best, rival].map(|candidate| outline.label(candidates[candidate]));
            bail!("both {best} and {rival} hold the rated items' ids: choose one with --items-column");
        }
        Ok((best, covered[best]))
    }
}

/// The columns that may hold the ratings' ids. Titles may be those ids too.
fn id_columns(outline: &Outline, chosen: Option<&str>) -> Result<Vec<usize>> {
    if let Some(chosen) = chosen {
        return Ok(vec![outline.given(chosen)?.context("--items-column cannot be none")?]);
    }
    let named = [&names::ITEM, &names::GROUP, &names::ANY_ID, &names::TITLE].map(|usual| outline.ranked(usual));
    let mut columns: Vec<usize> = Vec::new();
    for (_, column) in named.concat() {
        columns.extend((!columns.contains(&column)).then_some(column));
    }
    columns.extend((outline.names.is_none() || columns.is_empty()).then_some(0));
    Ok(columns)
}

/// The rows, and a clause for the summary on any descriptions and vectors.
fn read_rows(table: &Table, candidates: &[usize]) -> Result<(Vec<Row>, String)> {
    let outline = &table.outline;
    let by_position = |column: usize| (outline.names.is_none() && column < outline.width).then_some(column);
    let has_flags = outline.names.is_none() && outline.width == 24;
    // The Netflix Prize's titles have the year before them.
    let is_year = |cell: &str| cell.len() == 4 && values::year(cell).is_some();
    let leading_year = by_position(2).and(Some(1)).filter(|&column| outline.mostly(column, is_year));
    let title_position = 1 + usize::from(leading_year.is_some());
    let title = outline.find(&names::TITLE).or(outline.find(&OTHER_TITLE)).or(by_position(title_position));
    let genres = outline
        .find(&names::GENRES)
        .or(outline.find(&OTHER_GENRES))
        .or(by_position(2).filter(|_| !has_flags && leading_year.is_none()));
    let mut texts = Vec::from_iter(outline.ranked(&TEXT).into_iter().map(|(_, column)| column));
    texts.retain(|&column| ![title, genres].contains(&Some(column)));
    let mut vectors = VectorReader::new(outline).with_context(|| table.name.clone())?;
    ensure!(
        title.or(genres).is_some() || !texts.is_empty() || !vectors.columns.is_empty(),
        "{} needs an item column, and a title or genres column, a description or a vector",
        table.name
    );
    let is_spaced = genres.is_some_and(|column| outline.name(column).ends_with(":token_seq"));
    let mut wanted = vec![title, genres, outline.find(&KIND), outline.find(&names::YEAR).or(leading_year)];
    wanted.extend([candidates, &texts, &vectors.columns].concat().into_iter().map(Some));
    wanted.extend((6..24).filter(|_| has_flags).map(Some));
    let mut rows = Vec::new();
    table.rows(&wanted, ShortRows::Pad, |cells| {
        let (&[title, genres, kind, year], rest) = cells.split_first_chunk().context("four columns were asked for")?;
        let (ids, rest) = rest.split_at(candidates.len());
        let (passages, rest) = rest.split_at(texts.len());
        let (numbers, flags) = rest.split_at(vectors.columns.len());
        let passages = Vec::from_iter(passages.iter().copied().filter(|passage| !values::is_missing(passage)));
        let flagged = ML_100K_GENRES.split_whitespace().zip(flags).filter(|(_, flag)| **flag == "1");
        let genres = if is_spaced { genres.replace(' ', "|") } else { genres.into() };
        let listed =
            values::members(&genres).filter(|&genre| genre != "(no genres listed)" && !values::is_missing(genre));
        let genres: Ids = flagged.map(|(genre, _)| genre).chain(listed).collect();
        let details = Details {
            title: html_escape::decode_html_entities(title).into(),
            genres: genres.names().map(str::to_owned).collect(),
            kind: kind.into(),
            year: values::year(year),
            description: html_escape::decode_html_entities(&passages.join("\n")).into(),
            vector: vectors.read(numbers)?,
        };
        rows.push(Row { ids: ids.iter().map(|&id| id.into()).collect(), details });
        Ok(())
    })?;
    let labels = Vec::from_iter(texts.iter().map(|&column| outline.label(column)));
    let extras = [
        (!texts.is_empty()).then(|| format!("; descriptions from {}", labels.join(", "))),
        vectors.length.map(|length| format!("; vectors of {length} numbers")),
    ];
    Ok((rows, extras.into_iter().flatten().collect()))
}
