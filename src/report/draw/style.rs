//! Colours, dashes and markers. Series differ in all three, so none depends on colour vision or a colour printer.

use super::{
    geometry::Spot,
    shape::{Ink, Pen, Scene, Shape},
};
use crate::report::{Chart, Mark, Series};
use indexmap::IndexSet;
use plotters::style::RGBAColor;
use std::f64::consts::TAU;

pub const TITLE_SIZE: f64 = 17.0;
pub const LABEL_SIZE: f64 = 14.0;
pub const SMALL_SIZE: f64 = 13.0;
pub const MARKER_RADIUS: f64 = 4.0;

pub const INK: Ink = ink(0x1e1e22);
pub const PAPER: Ink = ink(0xffffff);
pub const GRID: Pen = Pen::solid(ink(0xe6e6ea), 1.0);
pub const FRAME: Pen = Pen::solid(ink(0x44444a), 1.0);

const PALETTE: [u32; 12] = [
    0x1f64c8, 0xd62728, 0x009e73, 0xe69500, 0x8c5abe, 0x3aa8dc, 0x8c564b, 0x8f94a3, 0xdc64b4, 0x99991e, 0x111111,
    0x0b5d5d,
];
/// Five and twelve have no common factor, so sixty lines pass before dashes and marker both repeat.
const DASHES: [&[f64]; 5] = [&[], &[8.0, 4.0], &[2.0, 3.0], &[10.0, 3.0, 2.0, 3.0], &[8.0, 3.0, 2.0, 3.0, 2.0, 3.0]];
const MARKERS: [Marker; 12] = [
    Marker::filled(Outline::Round),
    Marker::filled(SQUARE),
    Marker::filled(TRIANGLE),
    Marker::hollow(DIAMOND),
    Marker::filled(Outline::Cross { turn: 0.125 }),
    Marker::hollow(Outline::Round),
    Marker::filled(Outline::Regular { sides: 3, turn: 0.5, reach: 1.4 }),
    Marker::hollow(SQUARE),
    Marker::filled(Outline::Star),
    Marker::filled(DIAMOND),
    Marker::hollow(TRIANGLE),
    Marker::filled(Outline::Cross { turn: 0.0 }),
];
const SQUARE: Outline = Outline::Regular { sides: 4, turn: 0.125, reach: 1.25 };
const DIAMOND: Outline = Outline::Regular { sides: 4, turn: 0.0, reach: 1.3 };
const TRIANGLE: Outline = Outline::Regular { sides: 3, turn: 0.0, reach: 1.4 };

const fn ink(rgb: u32) -> Ink {
    let [_, red, green, blue] = rgb.to_be_bytes();
    RGBAColor(red, green, blue, 1.0)
}

/// A `turn` is a share of the full circle. `reach` evens out how large the outlines look.
#[derive(Clone, Copy)]
enum Outline {
    Round,
    Regular { sides: usize, turn: f64, reach: f64 },
    Star,
    Cross { turn: f64 },
}

#[derive(Clone, Copy)]
pub struct Marker {
    outline: Outline,
    is_hollow: bool,
}

impl Marker {
    const fn filled(outline: Outline) -> Self {
        Self { outline, is_hollow: false }
    }

    const fn hollow(outline: Outline) -> Self {
        Self { outline, is_hollow: true }
    }

    pub fn draw(self, scene: &mut Scene, centre: Spot, radius: f64, ink: Ink) {
        if self.is_hollow {
            Self::filled(self.outline).draw(scene, centre, 1.15 * radius, ink);
            return Self::filled(self.outline).draw(scene, centre, 0.7 * radius, PAPER);
        }
        let corner = |turn: f64, reach: f64| {
            (centre.0 + radius * reach * (TAU * turn).sin(), centre.1 - radius * reach * (TAU * turn).cos())
        };
        match self.outline {
            Outline::Round => scene.add(Shape::Disc { centre, radius, ink }),
            Outline::Regular { sides, turn, reach } => {
                let corners = (0..sides).map(|side| corner(turn + side as f64 / sides as f64, reach));
                scene.add(Shape::Polygon(corners.collect(), ink));
            }
            Outline::Star => {
                let corners = (0..10).map(|at| corner(at as f64 / 10.0, [1.6, 0.7][at % 2]));
                scene.add(Shape::Polygon(corners.collect(), ink));
            }
            Outline::Cross { turn } => {
                for turn in [turn, turn + 0.25] {
                    scene.add(Pen::solid(ink, 0.55 * radius).line([corner(turn, 1.4), corner(turn + 0.5, 1.4)]));
                }
            }
        }
    }
}

/// How one series looks, in its panel and in the legend.
#[derive(Clone, Copy)]
pub struct Style {
    pub ink: Ink,
    /// What joins the points, if anything does.
    pub pen: Option<Pen>,
    pub marker: Option<Marker>,
}

impl Style {
    pub fn of(series: &Series, chart: &Chart) -> Self {
        let ink = ink(PALETTE[series.colour % PALETTE.len()]);
        let is_joined = |series: &Series| matches!(series.mark, Mark::Line | Mark::Spread(_));
        let alike = chart.series.iter().filter(|other| is_joined(other) == is_joined(series));
        let colours: IndexSet<usize> = alike.map(|other| other.colour).collect();
        if !is_joined(series) {
            let place = colours.get_index_of(&series.colour).unwrap_or(0);
            return Self { ink, pen: None, marker: Some(MARKERS[place % MARKERS.len()]) };
        }
        // By colour, so that a line looks the same in every panel.
        let place = if colours.len() > 1 { series.colour } else { 0 };
        let is_plain = colours.len() == 1 && matches!(series.mark, Mark::Line) && series.points.len() > 1;
        Self {
            ink,
            pen: Some(Pen { ink, width: 1.8, dashes: DASHES[place % DASHES.len()] }),
            marker: (!is_plain).then_some(MARKERS[place % MARKERS.len()]),
        }
    }
}
