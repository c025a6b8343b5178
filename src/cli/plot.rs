use super::{console::tell, options::Output};
use anyhow::{Result, bail, ensure};
use indexmap::IndexSet;
use std::path::{Path, PathBuf};
use tchrec::{
    Point, Record,
    report::{Chart, Figure, Limits, curves},
};

/// Redraw a run's curves, or overlay several runs'
#[derive(clap::Args)]
#[command(after_help = "Examples:
  tchrec plot runs/latent                      redraws runs/latent/curves.png
  tchrec plot runs/bias runs/latent --out both.png
  tchrec plot runs/compared --curve valid_mae --y-range 0.8:1 --size 600x400 --title '' --out figure.svg")]
#[command(mut_arg("out", |out| out.value_name("PATH").help("A .png or .svg file, or a folder for curves.png")))]
pub struct Plot {
    /// Runs' folders, or a comparison's
    #[arg(required = true)]
    runs: Vec<PathBuf>,
    /// Columns of curves.csv, a panel each [default: train_loss and the first validation metric]
    #[arg(long, value_name = "COLUMN", value_delimiter = ',')]
    curve: Vec<String>,
    /// In pixels [default: 900x560 for one panel]
    #[arg(long, value_name = "WxH", value_parser = parse_size)]
    size: Option<[u32; 2]>,
    /// In place of the panels' titles; '' for none
    #[arg(long)]
    title: Option<String>,
    /// Make the axis of epochs logarithmic
    #[arg(long)]
    log_x: bool,
    /// Make the vertical axes logarithmic
    #[arg(long)]
    log_y: bool,
    /// The epochs to show; either end may be left out
    #[arg(long, value_name = "LOW:HIGH", value_parser = parse_limits, allow_hyphen_values = true)]
    x_range: Option<Limits>,
    /// The ends of the vertical axis; either may be left out
    #[arg(long, value_name = "LOW:HIGH", value_parser = parse_limits, allow_hyphen_values = true)]
    y_range: Option<Limits>,
    #[command(flatten)]
    output: Output,
}

fn parse_size(text: &str) -> Result<[u32; 2], &'static str> {
    let parse = |(width, height): (&str, &str)| Some([width.parse().ok()?, height.parse().ok()?]);
    text.split_once(['x', 'X', '×']).and_then(parse).ok_or("write a width and a height in pixels, such as 600x400")
}

fn parse_limits(text: &str) -> Result<Limits, &'static str> {
    const FORM: &str = "write two numbers such as 0.2:0.5, or one end alone, such as 10: or :0.5";
    let end = |text: &str| (!text.is_empty()).then(|| text.parse().map_err(|_| FORM)).transpose();
    let (low, high) = text.split_once(':').ok_or(FORM)?;
    Ok(Limits { low: end(low)?, high: end(high)? })
}

/// A key that puts `factors=8` before `factors=20`.
fn natural_order(path: &Path) -> Vec<Vec<u8>> {
    let parts = path.as_os_str().as_encoded_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit());
    let mut is_fraction = false;
    let key = |part: &[u8]| {
        let padding = if part[0].is_ascii_digit() && !is_fraction { 20_usize.saturating_sub(part.len()) } else { 0 };
        is_fraction = part == b".";
        [&vec![b'0'; padding], part].concat()
    };
    parts.map(key).collect()
}

/// A comparison's runs, or else the folder itself.
fn runs_in(folder: PathBuf) -> Vec<PathBuf> {
    let inside = folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
    let mut runs: Vec<PathBuf> = inside.filter(|run| run.join("curves.csv").exists()).collect();
    runs.sort_by_cached_key(|run| natural_order(run));
    if runs.is_empty() { vec![folder] } else { runs }
}

/// The runs' paths, without the folders that they all share.
fn names_of(runs: &[PathBuf]) -> Vec<String> {
    let holds_all = |folder: &&Path| runs.iter().all(|run| run.starts_with(folder) && run != folder);
    let shared = runs[0].ancestors().find(holds_all).unwrap_or(Path::new(""));
    runs.iter().map(|run| run.strip_prefix(shared).unwrap_or(run).display().to_string()).collect()
}

impl Plot {
    pub fn run(mut self) -> Result<()> {
        self.runs = self.runs.into_iter().flat_map(runs_in).collect();
        let in_place = self.runs.len() == 1 && self.output.out.is_none();
        let out = if in_place { self.runs[0].clone() } else { self.output.path("plot") };
        let ending = out.extension().unwrap_or_default().to_string_lossy().to_lowercase();
        let path = match ending.as_str() {
            "png" | "svg" if !out.is_dir() => out,
            "pdf" | "eps" | "jpg" | "jpeg" | "gif" | "tif" | "tiff" | "webp" if !out.is_dir() => {
                bail!("pictures are PNG or SVG: name a folder, or a .png or .svg file")
            }
            _ => out.join("curves.png"),
        };
        let mut charts = self.charts()?;
        self.set_axes(&mut charts)?;
        let figure = Figure { charts: &charts, title: self.title.as_deref(), size: self.size };
        tchrec::write_figure(&path, &figure, in_place || self.output.force)?;
        let boxed = if ending == "svg" { String::new() } else { figure.letters_without_font()? };
        if !boxed.is_empty() {
            tell(&format!("no font here has {boxed}, so the picture shows boxes: install one, or draw an .svg file"));
        }
        tell(&format!("drew {}", path.display()));
        Ok(())
    }

    fn charts(&self) -> Result<Vec<Chart>> {
        let all = self.runs.iter().map(|run| curves::read(run)).collect::<Result<Vec<_>>>()?;
        let names = names_of(&self.runs);
        let with_epochs = Vec::from_iter(all.iter().filter(|curves| curves::has_epochs(curves)));
        ensure!(
            !with_epochs.is_empty(),
            "there is no curve to draw: {} {} fitted in one step, and metrics.json has the figures",
            names.join(", "),
            if names.len() == 1 { "was" } else { "were each" }
        );
        if let ([run], [curves], []) = (&self.runs[..], &all[..], &self.curve[..]) {
            return Ok(vec![curves::twin_chart(&Record::read(run)?.name, curves)]);
        }
        let known: IndexSet<&str> = with_epochs.iter().flat_map(|curves| curves::columns(curves)).collect();
        if let Some(unknown) = self.curve.iter().find(|column| !known.contains(column.as_str())) {
            bail!("no curve is called `{unknown}`: choose from {}", Vec::from_iter(known).join(", "));
        }
        let usual = ["train_loss".into()].into_iter().chain(with_epochs.iter().map(|curves| curves::watched(curves)));
        let columns: IndexSet<String> =
            if self.curve.is_empty() { usual.collect() } else { self.curve.iter().cloned().collect() };
        let runs: Vec<(&str, &[Point])> = names.iter().map(String::as_str).zip(all.iter().map(Vec::as_slice)).collect();
        Ok(columns.iter().map(|column| curves::overlay(&runs, column)).filter(|chart| !chart.is_empty()).collect())
    }

    fn set_axes(&self, charts: &mut [Chart]) -> Result<()> {
        let has_one_axis = matches!(charts, [chart] if chart.series.iter().all(|series| !series.on_right));
        ensure!(
            self.y_range.is_none() || has_one_axis || !self.curve.is_empty(),
            "--y-range could mean the loss's axis or the metric's: choose with --curve, such as --curve train_loss"
        );
        for chart in charts {
            chart.log_x = self.log_x;
            chart.log_y = self.log_y;
            chart.x_limits = self.x_range.unwrap_or_default();
            chart.y_limits = self.y_range.unwrap_or_default();
            let is_in_view = |&(epoch, value): &(f64, f64)| chart.x_limits.hold(epoch) && chart.y_limits.hold(value);
            if !chart.series.iter().flat_map(|series| &series.points).any(is_in_view) {
                tell(&format!("{}: no point lies in the range", chart.title));
            }
            let values = chart.series.iter().flat_map(|series| &series.points).map(|&(_, value)| value);
            let lost = values.filter(|&value| self.log_y && value <= 0.0).count();
            if lost > 0 {
                tell(&format!("{}: --log-y leaves out values at or below zero ({lost})", chart.title));
            }
        }
        Ok(())
    }
}
