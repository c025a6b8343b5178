//! The legend: a table above the frame, where it can hide no data.

use super::{
    geometry::Area,
    shape::{Align, Scene, Text, widest},
    style::{MARKER_RADIUS, SMALL_SIZE, Style},
};
use crate::report::Chart;

const ROW_HEIGHT: f64 = 19.0;
const LINE_LENGTH: f64 = 42.0;
const GAP: f64 = 7.0;
const COLUMN_GAP: f64 = 18.0;

pub struct Legend {
    entries: Vec<(Style, Text)>,
    sample_width: f64,
    /// Entries run down each column in turn.
    rows: usize,
}

impl Legend {
    /// With as few rows as the width allows.
    pub fn new(chart: &Chart, width: f64) -> Self {
        let labelled = || chart.series.iter().filter(|series| !series.label.is_empty() && !series.points.is_empty());
        let has_lines = labelled().any(|series| Style::of(series, chart).pen.is_some());
        let sample_width = if has_lines { LINE_LENGTH } else { 3.0 * MARKER_RADIUS };
        let text = |label: &str| Text::new(label, SMALL_SIZE).within(width - sample_width - GAP);
        let entries = labelled().map(|series| (Style::of(series, chart), text(&series.label))).collect();
        let mut legend = Self { entries, sample_width, rows: 1 };
        while legend.rows < legend.entries.len() && legend.width() > width {
            legend.rows += 1;
        }
        legend
    }

    fn column_width(&self, column: &[(Style, Text)]) -> f64 {
        self.sample_width + GAP + widest(column.iter().map(|(_, text)| text)) + COLUMN_GAP
    }

    fn width(&self) -> f64 {
        self.entries.chunks(self.rows).map(|column| self.column_width(column)).sum::<f64>() - COLUMN_GAP
    }

    pub fn height(&self) -> f64 {
        if self.entries.is_empty() { 0.0 } else { self.rows as f64 * ROW_HEIGHT + 4.0 }
    }

    /// At the top of `room`, centred on `middle` as nearly as it can be.
    pub fn draw(&self, scene: &mut Scene, room: Area, middle: f64) {
        let mut left = (middle - self.width() / 2.0).min(room.right - self.width()).max(room.left);
        for column in self.entries.chunks(self.rows) {
            for (row, (style, text)) in column.iter().enumerate() {
                let y = room.top + (row as f64 + 0.5) * ROW_HEIGHT;
                scene.shapes.extend(style.pen.map(|pen| pen.line([(left, y), (left + self.sample_width, y)])));
                if let Some(marker) = style.marker {
                    marker.draw(scene, (left + self.sample_width / 2.0, y), MARKER_RADIUS, style.ink);
                }
                scene.add(text.clone().at((left + self.sample_width + GAP, y), Align::Start));
            }
            left += self.column_width(column);
        }
    }
}
