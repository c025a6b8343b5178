//! Whether an earlier result or report is this comparison's own.

use super::folder::{Folder, REPORT_FILE, RESULTS_FILE};
use crate::{
    eval::metrics::{Metric, Metrics},
    experiment::run::Record,
    model::settings::Settings,
};
use anyhow::{Result, bail};
use serde::Deserialize;
use std::fs;

/// All that decides a result. The names are a [`Record`]'s.
#[derive(Clone, Deserialize)]
pub struct Origin {
    pub name: String,
    pub model: String,
    pub settings: Settings,
    #[serde(default)]
    pub published: Metrics,
    pub chosen_by: Option<Metric>,
    pub fingerprint: String,
    pub seed: u64,
    pub device: String,
    pub version: String,
}

impl From<Record> for Origin {
    fn from(
        Record { name, model, settings, published, chosen_by, fingerprint, seed, device, version, .. }: Record,
    ) -> Self {
        Self { name, model, settings, published, chosen_by, fingerprint, seed, device, version }
    }
}

impl Origin {
    /// What sets this earlier result apart from the one that is wanted now.
    pub fn difference(&self, wanted: &Self) -> Option<String> {
        let differences = [
            (self.version != wanted.version, format!("from tchrec {}", self.version)),
            (self.seed != wanted.seed, "with another seed".into()),
            (self.fingerprint != wanted.fingerprint, "for other data, another task or another split".into()),
            (self.device != wanted.device, format!("from another device ({})", self.device)),
            (self.model != wanted.model || self.settings != wanted.settings, "with other settings".into()),
            (self.chosen_by != wanted.chosen_by, "chosen by another metric".into()),
            (self.name != wanted.name || self.published != wanted.published, "from another study".into()),
        ];
        differences.into_iter().find(|(differs, _)| *differs).map(|(_, words)| words)
    }
}

#[derive(Deserialize)]
struct Report {
    metric: String,
    #[serde(default)]
    seeds: Vec<u64>,
    results: Vec<Origin>,
}

impl Report {
    fn loss(&self, metric: &str, seeds: usize, wanted: &[Origin]) -> Option<String> {
        let loss_of = |earlier: &Origin| match wanted.iter().find(|wanted| wanted.name == earlier.name) {
            Some(wanted) => earlier.difference(wanted),
            None => Some(format!("that includes {}", earlier.name)),
        };
        let lost_seeds = (self.seeds.len() > seeds).then(|| format!("of {} seeds", self.seeds.len()));
        self.results
            .iter()
            .find_map(loss_of)
            .or(lost_seeds)
            .or((self.metric != metric).then(|| format!("by {}", self.metric)))
    }
}

/// Without `force`, a report is replaced only by one that has every one of its results.
pub fn ensure_report_survives(folder: &Folder, metric: &str, seeds: usize, wanted: &[Origin]) -> Result<()> {
    let results = fs::read(folder.path.join(RESULTS_FILE));
    if folder.force || results.is_err() && !folder.path.join(REPORT_FILE).exists() {
        return Ok(());
    }
    let loss = match results.ok().and_then(|bytes| serde_json::from_slice::<Report>(&bytes).ok()) {
        Some(report) => report.loss(metric, seeds, wanted),
        None => Some(format!("whose {RESULTS_FILE} cannot be read")),
    };
    match loss {
        Some(loss) => bail!("{} holds a report {loss}: choose another --out, or pass --force", folder.path.display()),
        None => Ok(()),
    }
}
