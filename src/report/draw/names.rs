//! A name for every named point, inside the frame and clear of the others.
//!
//! A name stands beside its point only if no other point is nearly as close. Otherwise a pointer joins them.
//! Each name has many possible places, and simulated annealing chooses among them.

use super::{
    axis::Axes,
    geometry::{Area, Segment, Spot, cross, distance, distance_to_segment},
    shape::{Align, Pen, Scene, Shape, Text},
    style::{FRAME, MARKER_RADIUS, PAPER},
};
use crate::report::{Chart, Mark};
use plotters::style::Color;
use rand::{RngExt, SeedableRng};
use std::f64::consts::TAU;

const SIZE: f64 = 12.0;
const HEIGHT: f64 = SIZE + 2.0;
/// From a point's centre to a name that is beside it.
const BESIDE: f64 = MARKER_RADIUS + 3.0;
/// Any other point must be this far from a name that has no pointer.
const CLEAR: f64 = BESIDE + 10.0;
const POINTER_LENGTHS: [f64; 7] = [12.0, 22.0, 35.0, 52.0, 75.0, 105.0, 150.0];
const DIRECTIONS: usize = 24;

// Costs, in pixels of pointer.
const COVERED_DOT: f64 = 1.5;
const NEAR_ANOTHER_POINT: f64 = 60.0;
const CROSSING: f64 = 80.0;
const ILLEGIBLE: f64 = 1e4;

#[derive(Clone, Copy)]
struct Place {
    area: Area,
    pointer: Option<Segment>,
    /// Before other names are counted.
    cost: f64,
}

impl Place {
    fn cost_beside(&self, other: &Self) -> f64 {
        let strikes = |from: &Self, to: &Self| from.pointer.is_some_and(|line| to.area.grown(2.0).clip(line).is_some());
        if self.area.grown(2.0).overlaps(&other.area) || strikes(self, other) || strikes(other, self) {
            return ILLEGIBLE;
        }
        if self.pointer.zip(other.pointer).is_some_and(|(one, other)| cross(one, other)) { CROSSING } else { 0.0 }
    }
}

/// What names must keep clear of.
struct Ground {
    frame: Area,
    named: Vec<Spot>,
    unnamed: Vec<Spot>,
}

impl Ground {
    /// Every place where the name of point `own` could stand, if it were the only name.
    fn places(&self, own: usize, width: f64) -> Vec<Place> {
        let turns = |step: usize| (0..DIRECTIONS).step_by(step).map(|at| at as f64 / DIRECTIONS as f64);
        let beside = turns(3).map(|turn| (turn, 0.0));
        let away = POINTER_LENGTHS.into_iter().flat_map(|length| turns(1).map(move |turn| (turn, length)));
        beside.chain(away).filter_map(|(turn, length)| self.place(own, width, turn, length)).collect()
    }

    fn place(&self, own: usize, width: f64, turn: f64, length: f64) -> Option<Place> {
        let (down, across) = (TAU * turn).sin_cos();
        let point = self.named[own];
        let out = |reach: f64| (point.0 + across * reach, point.1 + down * reach);
        // The name touches this spot with the side or corner that faces the point.
        let (x, y) = out(BESIDE + length);
        let left = x + width / 2.0 * ((3.0 * across).clamp(-1.0, 1.0) - 1.0);
        let top = y + HEIGHT / 2.0 * (down.powi(3) - 1.0);
        let area = Area::from_corner((left, top), width, HEIGHT);
        let pointer = (length > 0.0).then(|| [out(MARKER_RADIUS), out(BESIDE + length - 1.5)]);
        if !area.grown(3.0).corners().iter().all(|&corner| self.frame.holds(corner)) {
            return None;
        }
        let covered = self.unnamed.iter().filter(|&&dot| area.grown(2.0).holds(dot)).count();
        let mut cost = length + 3.0 * down.abs() - across + COVERED_DOT * covered as f64;
        for (_, &other) in self.named.iter().enumerate().filter(|&(at, _)| at != own) {
            let apart = area.distance_to(other);
            let is_passed = pointer.is_some_and(|pointer| distance_to_segment(other, pointer) < MARKER_RADIUS + 3.0);
            // Only between markers that touch can a pointer not be kept clear.
            let is_misleading = is_passed && distance(point, other) > 3.0 * MARKER_RADIUS;
            if is_misleading || apart < if pointer.is_some() { BESIDE } else { CLEAR } {
                return None;
            }
            cost += if apart < CLEAR { NEAR_ANOTHER_POINT } else { 0.0 } + if is_passed { CROSSING } else { 0.0 };
        }
        Some(Place { area, pointer, cost })
    }
}

/// A place for each name, or nothing if some would be illegible.
fn choose(options: &[Vec<Place>]) -> Option<Vec<Place>> {
    let mut chosen: Vec<Place> = options.iter().map(|places| places.first().copied()).collect::<Option<_>>()?;
    let cost = |chosen: &[Place], own: usize, place: &Place| {
        let others = chosen.iter().enumerate().filter(|&(at, _)| at != own);
        place.cost + others.map(|(_, other)| place.cost_beside(other)).sum::<f64>()
    };
    let random = &mut rand_pcg::Pcg64Mcg::seed_from_u64(0);
    // A round takes time in the square of the names.
    let rounds = (40_000 / options.len().pow(2).max(1)).clamp(4, 60);
    for round in (0..rounds).rev() {
        let noise = 150.0 * (round.saturating_sub(1) as f64 / rounds as f64).powi(2);
        for (own, places) in options.iter().enumerate() {
            let costs = places.iter().map(|place| (cost(&chosen, own, place) + noise * random.random::<f64>(), *place));
            chosen[own] = costs.min_by(|a, b| a.0.total_cmp(&b.0))?.1;
        }
    }
    (0..chosen.len()).all(|own| cost(&chosen, own, &chosen[own]) < ILLEGIBLE).then_some(chosen)
}

/// Gives nothing if the frame is too small for the names.
pub fn draw(scene: &mut Scene, chart: &Chart, axes: &Axes, frame: Area) -> Option<()> {
    let mut ground = Ground { frame, named: Vec::new(), unnamed: Vec::new() };
    let mut texts = Vec::new();
    for series in &chart.series {
        let names = if let Mark::Named(names) = &series.mark { &names[..] } else { &[] };
        let spots = series.points.iter().map(|&point| axes.place(frame, series, point));
        for (at, spot) in spots.enumerate().filter(|&(_, spot)| frame.holds(spot)) {
            let text = names.get(at).map(|name| Text::new(name, SIZE).within(0.35 * frame.width()));
            if text.is_some() { &mut ground.named } else { &mut ground.unnamed }.push(spot);
            texts.extend(text);
        }
    }
    let needed: f64 = texts.iter().map(|text| text.width() * HEIGHT).sum();
    if needed > 0.4 * frame.width() * frame.height() {
        return None;
    }
    let options = Vec::from_iter(texts.iter().enumerate().map(|(own, text)| ground.places(own, text.width())));
    for ((text, point), place) in texts.into_iter().zip(ground.named).zip(choose(&options)?) {
        let Place { area, pointer, .. } = place;
        scene.add(Shape::Polygon(area.corners().into(), PAPER.mix(0.75)));
        scene.shapes.extend(pointer.map(|pointer| Pen { width: 0.8, ..FRAME }.line(pointer)));
        // An SVG viewer's font may be narrower, so the text is held by the end that is nearest its point.
        let (middle, y) = area.centre();
        scene.add(match point.0 {
            x if x < area.left => text.at((area.left, y), Align::Start),
            x if x > area.right => text.at((area.right, y), Align::End),
            _ => text.at((middle, y), Align::Middle),
        });
    }
    Some(())
}
