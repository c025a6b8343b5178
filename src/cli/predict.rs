use super::{
    console::tell,
    options::{Common, stdout},
    reading::Reading,
};
use anyhow::{Result, ensure};
use std::path::PathBuf;
use tchrec::{
    TimedPairs,
    report::{Cell, RowWriter},
};

pub const KEY: &str = "predictions";
/// The last two are only for `--interval`.
pub const COLUMNS: [&str; 5] = ["user", "item", "prediction", "low", "high"];

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Estimate {
    /// Unrounded; the best for squared error
    Mean,
    /// The median of bayes; for other models, the nearest step of the scale
    Median,
}

/// Predict the rating of each user and item in a file
#[derive(clap::Args)]
#[command(after_help = "Examples:
  tchrec predict runs/latent pairs.csv > predictions.csv
  tchrec predict runs/bayes pairs.csv --estimate median --interval")]
pub struct Predict {
    /// A run's folder
    run: PathBuf,
    /// A table with a user and an item column, and for bayes perhaps a time
    pairs: PathBuf,
    #[arg(long, default_value = "mean")]
    estimate: Estimate,
    /// Add the 10th and 90th percentiles, from bayes
    #[arg(long)]
    interval: bool,
    #[command(flatten)]
    reading: Reading,
}

impl Predict {
    pub fn run(self, common: &Common) -> Result<()> {
        let recommender = common.load(&self.run)?;
        let mut options = self.reading.options();
        if !recommender.reads_times() {
            options.time_column = Some("none".into());
        }
        let TimedPairs { pairs, days } = TimedPairs::read(&self.pairs, &options)?;
        let predictions = recommender.predict_at(&pairs, &days)?;
        if let timeless @ 1.. = days.iter().filter(|day| day.is_nan() && recommender.reads_times()).count() {
            tell(&format!("{timeless} of {} pair(s) have no time, which this model could use", pairs.len()));
        }
        ensure!(
            !self.interval || predictions[0].interval.is_some(),
            "{} predicts no interval: train bayes",
            recommender.model_name()
        );
        if let unseen @ 1.. = predictions.iter().filter(|prediction| !prediction.is_known).count() {
            tell(&format!(
                "{unseen} of {} pair(s) have an unseen user or item, and are predicted from what is known",
                pairs.len()
            ));
        }
        let columns = &COLUMNS[..if self.interval { 5 } else { 3 }];
        let mut writer = RowWriter::new(stdout(), common.format(), KEY, columns);
        for ((user, item), prediction) in pairs.iter().zip(predictions) {
            let estimate = if self.estimate == Estimate::Mean { prediction.mean } else { prediction.median };
            let [low, high] = prediction.interval.unwrap_or_default().map(Cell::Score);
            writer.row(&[user.as_str().into(), item.as_str().into(), Cell::Score(estimate), low, high])?;
        }
        writer.finish()
    }
}
