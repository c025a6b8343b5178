use super::{console::tell, options::Common, reading::Source};
use anyhow::Result;
use serde_json::json;
use std::path::PathBuf;
use tchrec::report::{Cell, Grid, histograms};

/// Show what a data set holds, and what was skipped
#[derive(clap::Args)]
#[command(after_help = "Examples:
  tchrec inspect ratings.csv
  tchrec inspect export.txt --separator ';' --rating-column Stars --out pictures")]
pub struct Inspect {
    /// Draw histograms.png in this folder
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Replace an earlier histograms.png
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    source: Source,
}

impl Inspect {
    pub fn run(self, common: &Common) -> Result<()> {
        let data = self.source.open()?;
        if let Some(path) = self.out.map(|out| out.join("histograms.png")) {
            tchrec::write_picture(&path, &histograms::of(&data), self.force)?;
            tell(&format!("drew {}", path.display()));
        }
        let ratings = data.rows().len();
        let [users, items] = data.active();
        let scale = data.has_ratings().then(|| data.scale());
        let mean = scale.as_ref().map(|scale| scale.mean);
        let [low, high] = scale.map_or([None; 2], |scale| [Some(scale.low.into()), Some(scale.high.into())]);
        let sparsity = 1.0 - ratings as f64 / (users as f64 * items as f64);
        let document = json!({
            "ratings": ratings, "users": users, "items": items, "mean_rating": mean,
            "min_rating": low, "max_rating": high, "sparsity": sparsity, "notes": data.summary(),
        });
        let row = [ratings, users, items]
            .map(Cell::Count)
            .into_iter()
            .chain([mean, low, high, Some(sparsity)].map(Cell::from));
        common.print(
            &document,
            &Grid::new(
                &["ratings", "users", "items", "mean_rating", "min_rating", "max_rating", "sparsity"],
                [Vec::from_iter(row)],
            ),
        )
    }
}
