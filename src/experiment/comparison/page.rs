//! What a comparison's report says.

use super::{
    Comparison,
    standings::{Placing, Standings},
};
use crate::{
    compute::device::LIBTORCH_VERSION,
    io::lists::History,
    model::settings::pairs,
    recommender::Recommender,
    report::{Cell, Grid, curves::label, html::Page},
};
use anyhow::Result;
use std::fs;

const PAIRED_TEST: &str = "a paired test at the 5% level cannot tell from it";
const VERDICTS: &str = "Only the verdict says whether a result reproduces the study. It does if each figure is within \
    the tolerance of the published one. Two seeds of ours agree that closely 19 times in 20. With other data or \
    changed settings, the figures are not comparable.";

pub fn compose(comparison: &Comparison, standings: &Standings, title: &str, command: &str) -> Result<Vec<u8>> {
    let mut page = Page::new(title);
    page.element("h2", "Data").list(&comparison.notes);

    let part = if standings.results[0].record.test.is_empty() { "validation" } else { "test" };
    let folds =
        if comparison.folds > 1 { format!(", as the mean of {} folds", comparison.folds) } else { String::new() };
    page.element("h2", "Results").table(&standings.grid());
    page.element("p", &format!("Figures are on the {part} part{folds}."));
    let metric = label(standings.metric);
    page.element("p", &format!("The column “best” marks the best {metric}, and any that {PAIRED_TEST}."));
    if standings.has_verdicts() {
        page.element("p", VERDICTS);
    }
    page.list(&Vec::from_iter(standings.failures.iter().map(|(name, error)| format!("{name} failed: {error}"))));
    comparison.pictures.iter().fold(&mut page, |page, (name, png)| page.picture(name, png));

    page.element("h2", "Training curves");
    for Placing { record, .. } in standings.results.iter().filter(|result| result.curves.len() > 1) {
        page.picture(
            &format!("curves of {}", record.name),
            &fs::read(comparison.folder.run(&record.name, 1).join("curves.png"))?,
        );
    }

    let merit = |result: &&Placing| result.record.headline().merit(standings.metric);
    if let Some(best) = standings.results.iter().max_by(|a, b| merit(a).total_cmp(&merit(b))) {
        page.element("h2", &format!("Sample recommendations from {}", best.record.name));
        page.table(&samples(&comparison.registry.load(comparison.folder.run(&best.record.name, 1))?)?);
    }

    let versions =
        format!("Seed {}; tchrec {}; libtorch {LIBTORCH_VERSION}.", comparison.lab.seed, env!("CARGO_PKG_VERSION"));
    let settings = |Placing { record, .. }: &Placing| {
        [record.name.clone(), record.device.clone(), pairs(&record.settings).join(" ")].map(Cell::from)
    };
    page.element("h2", "To repeat this").element("pre", command).element("p", &versions);
    page.table(&Grid::new(&["name", "device", "settings"], standings.results.iter().map(settings)));
    Ok(page.into_bytes())
}

/// Lists for imagined people, so that a report can be shared without anyone's history.
fn samples(recommender: &Recommender) -> Result<Grid<'static>> {
    let items = recommender.items();
    let row = |item: u32| {
        let list = recommender.for_history(&History::liked([items.ids().name(item)]), 5)?;
        let titles: Vec<&str> =
            list.iter().map(|entry| if entry.title.is_empty() { entry.item } else { entry.title }).collect();
        Ok([items.label(item).to_owned(), titles.join(" · ")].map(Cell::from))
    };
    let rows = recommender.best_known(25).into_iter().step_by(6).map(row).collect::<Result<Vec<_>>>()?;
    Ok(Grid::new(&["someone who liked only", "is offered"], rows))
}
