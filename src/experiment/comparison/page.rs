//! What a comparison's report says.

use super::{
    Comparison,
    samples::Samples,
    standings::{Placing, Standings},
};
use crate::{
    compute::device::LIBTORCH_VERSION,
    model::settings::pairs,
    report::{Cell, Grid, curves::label, html::Page},
};
use anyhow::Result;
use indexmap::IndexSet;
use std::fs;

const PAIRED_TEST: &str = "a paired t-test at the 5% level cannot tell from it. The p-values have Holm's \
    correction for the number of results";
const VERDICTS: &str = "Only the verdict says whether a result reproduces the study. It does if each figure is within \
    the tolerance of the published one. Two seeds of ours agree that closely 19 times in 20. With other data or \
    changed settings, the figures are not comparable.";
const SAMPLES: &str = "This is the best of the models that tell these imagined people apart. For a rating model, each \
    person also dislikes the titles that are least like their favourite.";

pub fn compose(comparison: &Comparison, standings: &Standings, title: &str, command: &str) -> Result<Vec<u8>> {
    let mut page = Page::new(title);
    page.element("h2", "Data").list(&comparison.notes);

    let part = if standings.results[0].record.test.is_empty() { "validation" } else { "test" };
    let folds = (comparison.fold > 1).then(|| format!(", as the mean of {} folds", comparison.fold));
    let seeds = standings.seeds.len();
    let spread = (seeds > 1).then(|| format!(", with the mean and standard deviation of {seeds} seeds"));
    page.element("h2", "Results").table(&standings.summary());
    page.element(
        "p",
        &format!("Figures are on the {part} part{}.", String::from_iter(folds.into_iter().chain(spread))),
    );
    let metric = label(standings.metric);
    page.element("p", &format!("The column “best” marks the best {metric}, and any that {PAIRED_TEST}."));
    if standings.has_verdicts() {
        page.element("p", VERDICTS);
    }
    page.list(&Vec::from_iter(standings.failures.iter().map(|(name, error)| format!("{name} failed: {error}"))));
    let departure = |Placing { entrant, record, .. }: &Placing| {
        Some(format!("{entrant} is not its paper's model: {}.", record.differs_from_paper.as_ref()?))
    };
    page.list(&Vec::from_iter(IndexSet::<String>::from_iter(standings.results.iter().filter_map(departure))));
    comparison.pictures.iter().fold(&mut page, |page, picture| page.picture(&picture.name, &picture.png));

    page.element("h2", "Training curves");
    for Placing { record, .. } in standings.results.iter().filter(|result| result.curves.len() > 1) {
        page.picture(
            &format!("curves of {}", record.name),
            &fs::read(comparison.folder.run(&record.name, None, 1).join("curves.png"))?,
        );
    }

    add_samples(&mut page, comparison, standings)?;

    let versions =
        format!("Seed {}; tchrec {}; libtorch {LIBTORCH_VERSION}.", standings.seeds[0], env!("CARGO_PKG_VERSION"));
    let settings = |Placing { record, .. }: &Placing| {
        [record.name.clone(), record.device.clone(), pairs(&record.settings).join(" ")].map(Cell::from)
    };
    page.element("h2", "To repeat this").element("pre", command).element("p", &versions);
    page.table(&Grid::new(&["name", "device", "settings"], standings.results.iter().map(settings)));
    Ok(page.into_bytes())
}

/// The most accurate model may offer everyone the same, so the lists are from the best one that does not.
fn add_samples(page: &mut Page, comparison: &Comparison, standings: &Standings) -> Result<()> {
    for Placing { record, .. } in standings.by_merit() {
        let samples = Samples::of(&comparison.registry.load(comparison.folder.run(&record.name, None, 1))?)?;
        if samples.tell_people_apart() {
            let personalization = samples.personalization;
            page.element("h2", &format!("Sample recommendations from {}", record.name)).table(&samples.grid);
            page.element("p", &format!("{SAMPLES} The personalization of these lists is {personalization:.2}."));
            return Ok(());
        }
    }
    page.element("h2", "Sample recommendations");
    page.element("p", "Every model here offers much the same list to imagined people of different tastes.");
    Ok(())
}
