//! A chart's three axes: what each spans, and where its ticks are.

use super::{
    geometry::{Area, Spot},
    scale::{Scale, short},
    shape::Text,
    style::SMALL_SIZE,
};
use crate::report::{Chart, Limits, Mark, Series};
use anyhow::Result;

pub struct Tick {
    /// How far along the axis it is, from 0 to 1.
    pub share: f64,
    pub text: Text,
}

pub struct Axis {
    pub scale: Scale,
    /// Categories, which stand at 0, 1, 2 and so on.
    pub names: Vec<String>,
    /// Whether it counts something, such as epochs, so that a tick at 2.5 would mean nothing.
    is_count: bool,
    /// The values of a swept setting, which make better ticks than round numbers do.
    swept: Vec<f64>,
}

impl Axis {
    fn new(values: Vec<f64>, names: &[String], is_log: bool, limits: Limits) -> Result<Self> {
        let scale = match names.len() {
            0 => Scale::fit(values.iter().copied(), is_log, limits)?,
            count => Scale::fit([].into_iter(), false, Limits { low: Some(-0.6), high: Some(count as f64 - 0.4) })?,
        };
        let is_count = values.iter().all(|value| value.fract() == 0.0);
        Ok(Self { scale, names: names.to_vec(), is_count, swept: Vec::new() })
    }

    /// The ticks for an axis of this length, on which a number needs `room`.
    pub fn ticks(&self, length: f64, room: f64) -> Vec<Tick> {
        let tick = |value: f64, text: &str| Tick { share: self.scale.share(value), text: Text::new(text, SMALL_SIZE) };
        if !self.names.is_empty() {
            return (0..).zip(&self.names).map(|(at, name)| tick(f64::from(at), name)).collect();
        }
        let swept = Vec::from_iter(self.swept.iter().map(|&value| tick(value, &short(value))));
        if swept.len() > 1 && fit_side_by_side(&swept, length) {
            return swept;
        }
        let round = self.scale.ticks(((length / room) as usize).clamp(4, 10));
        let whole = Vec::from_iter(round.iter().filter(|(value, _)| (value - value.round()).abs() < 1e-9));
        if self.is_count && (2..round.len()).contains(&whole.len()) {
            return whole.iter().map(|(value, _)| tick(*value, &short(*value))).collect();
        }
        round.iter().map(|(value, text)| tick(*value, text)).collect()
    }
}

/// Whether the ticks' texts stay apart along a horizontal axis.
pub fn fit_side_by_side(ticks: &[Tick], length: f64) -> bool {
    ticks.windows(2).all(|pair| {
        (pair[1].share - pair[0].share) * length > (pair[0].text.width() + pair[1].text.width()) / 2.0 + 6.0
    })
}

pub struct Axes {
    pub bottom: Axis,
    pub left: Axis,
    pub right: Option<Axis>,
}

impl Axes {
    pub fn of(chart: &Chart) -> Result<Self> {
        let extents = |series| extents(series, chart.log_x);
        let xs = chart.series.iter().flat_map(extents).map(|(x, _)| x);
        let mut bottom = Axis::new(xs.collect(), &chart.columns, chart.log_x, chart.x_limits)?;
        let spreads = chart.series.iter().filter(|series| matches!(series.mark, Mark::Spread(_)));
        bottom.swept = spreads.flat_map(|series| &series.points).map(|&(x, _)| x).collect();
        bottom.swept.retain(|&x| bottom.scale.holds(x));
        bottom.swept.sort_by(f64::total_cmp);
        bottom.swept.dedup();

        // Only what is in view counts, so leaving out the first epochs enlarges the rest.
        let ys = |on_right: bool| {
            let points = chart.series.iter().filter(|series| series.on_right == on_right).flat_map(extents);
            Vec::from_iter(points.filter(|&(x, _)| bottom.scale.holds(x)).map(|(_, y)| y))
        };
        let has_bars = chart.series.iter().any(|series| matches!(series.mark, Mark::Bars(_)));
        let low = chart.y_limits.low.or((has_bars && !chart.log_y).then_some(0.0));
        let left = Axis::new(ys(false), &chart.rows, chart.log_y, Limits { low, ..chart.y_limits })?;
        let has_right = chart.series.iter().any(|series| series.on_right);
        let right = has_right.then(|| Axis::new(ys(true), &[], chart.log_y, Limits::default())).transpose()?;
        Ok(Self { bottom, left, right })
    }

    /// Where a series' point falls on the page.
    pub fn place(&self, frame: Area, series: &Series, (x, y): (f64, f64)) -> Spot {
        let side = self.right.as_ref().filter(|_| series.on_right).unwrap_or(&self.left);
        (frame.left + self.bottom.scale.share(x) * frame.width(), frame.bottom - side.scale.share(y) * frame.height())
    }
}

/// The two ends of a point's bar or whiskers, or else the point twice.
pub fn ends(series: &Series, at: usize, is_log_x: bool) -> [(f64, f64); 2] {
    let (x, y) = series.points[at];
    let reach = |reaches: &[f64]| reaches.get(at).copied().filter(|reach| reach.is_finite()).unwrap_or(0.0);
    [-1.0, 1.0].map(|side| match &series.mark {
        Mark::Bars(width) if is_log_x => (x * 10_f64.powf(side * width / 2.0), y),
        Mark::Bars(width) => (x + side * width / 2.0, y),
        Mark::Whiskers(reaches) => (x + side * reach(reaches), y),
        Mark::Spread(reaches) => (x, y + side * reach(reaches)),
        Mark::Line | Mark::Dots | Mark::Named(_) => (x, y),
    })
}

/// Everything of a series that the axes must hold.
fn extents(series: &Series, is_log_x: bool) -> impl Iterator<Item = (f64, f64)> {
    let ends = (0..series.points.len()).flat_map(move |at| ends(series, at, is_log_x));
    series.points.iter().copied().chain(ends).filter(|(x, y)| x.is_finite() && y.is_finite())
}
