//! One chart on its part of the page: the title, legend and axes' texts take what they need, and the frame the rest.

use super::{
    axis::{Axes, Axis, Tick, fit_side_by_side},
    geometry::{Area, Spot},
    legend::Legend,
    marks, names,
    shape::{Align, Ink, Scene, Text, widest},
    style::{FRAME, GRID, INK, LABEL_SIZE, SMALL_SIZE, Style, TITLE_SIZE},
};
use crate::report::Chart;

const MARGIN: f64 = 10.0;
const TICK_LENGTH: f64 = 4.0;
/// From the frame to a tick's text.
const TICK_GAP: f64 = 8.0;
const LABEL_ROOM: f64 = LABEL_SIZE + 9.0;
const SMALLEST_FRAME: f64 = 70.0;

/// Gives nothing if the area is too small.
pub fn draw(scene: &mut Scene, chart: &Chart, title: &str, axes: &Axes, area: Area) -> Option<()> {
    let page = area.grown(-MARGIN);
    let title = Text::new(title, TITLE_SIZE).within(page.width());
    let below_title = Area { top: page.top + if title.words.is_empty() { 0.0 } else { TITLE_SIZE + 10.0 }, ..page };
    let legend = Legend::new(chart, page.width());
    let room = Area { top: below_title.top + legend.height() + 2.0, ..page };

    let left = Ruler::new(Side::Left, &axes.left, chart, room.height() - 45.0, room.width());
    let right =
        axes.right.as_ref().map(|axis| Ruler::new(Side::Right, axis, chart, room.height() - 45.0, room.width()));
    let mut frame = room;
    frame.left += left.depth();
    frame.right -= right.as_ref().map_or(MARGIN, Ruler::depth);
    let bottom = Ruler::new(Side::Bottom, &axes.bottom, chart, frame.width(), room.height());
    frame.bottom -= bottom.depth();
    // Lines on the middles of pixels stay sharp.
    let [x0, y0, x1, y1] = [frame.left, frame.top, frame.right, frame.bottom].map(|edge| edge.floor() + 0.5);
    let frame = Area { left: x0, top: y0, right: x1, bottom: y1 };
    let is_large = frame.width() >= SMALLEST_FRAME && frame.height() >= SMALLEST_FRAME.max(area.height() / 3.0);
    if !(is_large && left.is_legible(frame.height()) && bottom.is_legible(frame.width())) {
        return None;
    }

    let middle = frame.centre().0;
    let title_middle = middle.min(page.right - title.width() / 2.0).max(page.left + title.width() / 2.0);
    scene.add(title.at((title_middle, page.top + TITLE_SIZE / 2.0), Align::Middle));
    legend.draw(scene, below_title, middle);
    for ruler in [Some(left), Some(bottom), right].into_iter().flatten() {
        ruler.draw(scene, frame);
    }
    for series in &chart.series {
        marks::draw(scene, series, Style::of(series, chart), axes, frame);
    }
    let corners = frame.corners();
    scene.add(FRAME.line([&corners[..], &corners[..2]].concat()));
    names::draw(scene, chart, axes, frame)
}

#[derive(Clone, Copy, PartialEq)]
enum Side {
    Left,
    Right,
    Bottom,
}

/// An axis as it is drawn: its ticks, their grid lines, and its label.
struct Ruler<'a> {
    side: Side,
    axis: &'a Axis,
    ticks: Vec<Tick>,
    label: Text,
}

impl<'a> Ruler<'a> {
    /// `across` is the panel's size at right angles to the axis, of which long names may take only a part.
    fn new(side: Side, axis: &'a Axis, chart: &Chart, length: f64, across: f64) -> Self {
        let mut ticks = axis.ticks(length, if side == Side::Bottom { 65.0 } else { 38.0 });
        let upright = side == Side::Bottom && !fit_side_by_side(&ticks, length);
        let ink = Self::ink(side, chart);
        for Tick { text, .. } in &mut ticks {
            *text = Text { ink, upright, ..text.clone() };
            if upright || side != Side::Bottom {
                *text = text.clone().within(0.4 * across);
            }
        }
        let words = match side {
            Side::Left => &chart.y_label,
            Side::Right => &chart.right_label,
            Side::Bottom => &chart.x_label,
        };
        let label = Text { ink, upright: side != Side::Bottom, ..Text::new(words, LABEL_SIZE) };
        Self { side, axis, ticks, label }
    }

    /// With two vertical axes, each one's text has its series' colour.
    fn ink(side: Side, chart: &Chart) -> Ink {
        let is_one_of_two = side != Side::Bottom && chart.series.iter().any(|series| series.on_right);
        let series = chart.series.iter().find(|series| is_one_of_two && series.on_right == (side == Side::Right));
        series.map_or(INK, |series| Style::of(series, chart).ink)
    }

    fn is_legible(&self, length: f64) -> bool {
        self.axis.names.len() as f64 * (SMALL_SIZE + 2.0) <= length
    }

    /// How far the ticks' texts reach from the frame.
    fn ticks_depth(&self) -> f64 {
        let is_one_line = self.side == Side::Bottom && self.ticks.iter().all(|tick| !tick.text.upright);
        TICK_GAP + if is_one_line { SMALL_SIZE } else { widest(self.ticks.iter().map(|tick| &tick.text)) }
    }

    fn depth(&self) -> f64 {
        self.ticks_depth() + if self.label.words.is_empty() { 0.0 } else { LABEL_ROOM }
    }

    /// The place that is `share` along the axis, and `out` pixels away from the frame.
    fn spot(&self, frame: Area, share: f64, out: f64) -> Spot {
        let y = (frame.bottom - share * frame.height()).floor() + 0.5;
        match self.side {
            Side::Left => (frame.left - out, y),
            Side::Right => (frame.right + out, y),
            Side::Bottom => ((frame.left + share * frame.width()).floor() + 0.5, frame.bottom + out),
        }
    }

    fn draw(self, scene: &mut Scene, frame: Area) {
        let spot = |share: f64, out: f64| self.spot(frame, share, out);
        let is_bottom = self.side == Side::Bottom;
        let [length, across] =
            if is_bottom { [frame.width(), frame.height()] } else { [frame.height(), frame.width()] };
        for share in self.axis.scale.minor_ticks().into_iter().map(|value| self.axis.scale.share(value)) {
            scene.add(FRAME.line([spot(share, 0.0), spot(share, TICK_LENGTH / 2.0)]));
        }
        for Tick { share, text } in &self.ticks {
            if self.side != Side::Right {
                scene.add(GRID.line([spot(*share, 0.0), spot(*share, -across)]));
            }
            scene.add(FRAME.line([spot(*share, 0.0), spot(*share, TICK_LENGTH)]));
            scene.add(match self.side {
                Side::Bottom if !text.upright => text.clone().at(spot(*share, TICK_GAP + 6.0), Align::Middle),
                Side::Right => text.clone().at(spot(*share, TICK_GAP), Align::Start),
                _ => text.clone().at(spot(*share, TICK_GAP), Align::End),
            });
        }
        let label = self.label.clone().within(length + 2.0 * MARGIN);
        scene.add(label.at(spot(0.5, self.depth() - LABEL_SIZE / 2.0), Align::Middle));
    }
}
