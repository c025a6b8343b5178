//! Titles and genres that a log repeats on each of its rows, as a shop's order lines do.

use super::catalogue::{Catalogue, Details};
use crate::io::{
    names::{self, Names},
    options::{Layout, ReadOptions},
    table::{ShortRows, Table},
    values,
};
use anyhow::Result;

static DESCRIPTION: Names = Names::new(&["(KIND|item)?desc(ription)?"]);
/// A column describes the items if this share of the cells agree with their item's others. A review's title does not.
const LEAST_AGREEMENT: f64 = 0.7;

/// For each item, the text that most of its rows have (Boyer and Moore 1991), so that a stray "damaged" is no title.
struct Vote {
    column: usize,
    /// The text in the lead, and by how many rows.
    leaders: Vec<(String, u32)>,
    agreeing: usize,
    disagreeing: usize,
}

impl Vote {
    fn new(column: usize, items: usize) -> Self {
        Self { column, leaders: vec![Default::default(); items], agreeing: 0, disagreeing: 0 }
    }

    fn cast(&mut self, item: u32, text: &str) {
        let (leader, lead) = &mut self.leaders[item as usize];
        if leader == text {
            self.agreeing += 1;
            *lead += 1;
            return;
        }
        self.disagreeing += usize::from(!leader.is_empty());
        if *lead == 0 {
            text.clone_into(leader);
        }
        *lead = lead.checked_sub(1).unwrap_or(1);
    }

    fn describes_items(&self) -> bool {
        self.agreeing as f64 > LEAST_AGREEMENT * (self.agreeing + self.disagreeing) as f64
    }
}

impl Catalogue {
    /// Takes details from a table whose items have just been read, and says from which columns.
    pub(super) fn add_titles_of_log(&mut self, table: &Table, options: &ReadOptions) -> Result<Option<String>> {
        let outline = &table.outline;
        let is_long = options.layout.is_none_or(|layout| layout == Layout::Long);
        let Some((user, item)) = outline.pair(options).ok().filter(|_| is_long) else { return Ok(None) };
        let spare = |usual| outline.ranked(usual).into_iter().map(|(_, at)| at).find(|at| ![user, item].contains(at));
        let columns = [spare(&names::TITLE).or(spare(&DESCRIPTION)), spare(&names::GENRES)];
        if columns == [None; 2] {
            return Ok(None);
        }
        let mut votes = columns.map(|column| Some(Vote::new(column?, self.ids.len())));
        table.rows(&[Some(item), columns[0], columns[1]], ShortRows::Pad, |cells| {
            let Some(item) = self.ids.index(cells[0]) else { return Ok(()) };
            for (vote, text) in votes.iter_mut().zip(&cells[1..]).filter(|(_, text)| !values::is_missing(text)) {
                vote.iter_mut().for_each(|vote| vote.cast(item, text));
            }
            Ok(())
        })?;
        let [titles, genres] = votes.map(|vote| vote.filter(Vote::describes_items));
        let used = [("titles", &titles), ("genres", &genres)].into_iter();
        let used = Vec::from_iter(
            used.filter_map(|(role, vote)| Some(format!("{role} from {}", outline.label(vote.as_ref()?.column)))),
        );
        if used.is_empty() {
            return Ok(None);
        }
        self.details.resize_with(self.ids.len(), Details::default);
        for (item, details) in self.details.iter_mut().enumerate() {
            let leader = |vote: &Option<Vote>| {
                vote.as_ref().map(|vote| vote.leaders[item].0.clone()).filter(|text| !text.is_empty())
            };
            if let Some(title) = leader(&titles) {
                details.title = html_escape::decode_html_entities(&title).into();
            }
            if let Some(genres) = leader(&genres) {
                details.genres =
                    values::members(&genres).collect::<super::ids::Ids>().names().map(str::to_owned).collect();
            }
        }
        Ok(Some(used.join(", ")))
    }
}
