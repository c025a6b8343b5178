//! A series' lines, bars and markers, cut off at the frame.

use super::{
    axis::{Axes, ends},
    geometry::{Area, Segment, Spot},
    shape::{Pen, Scene, Shape},
    style::{MARKER_RADIUS, Style},
};
use crate::report::{Mark, Series};

/// A long line has a marker about this often, in pixels.
const MARKER_SPACING: f64 = 90.0;
const CAP_REACH: f64 = 4.0;

pub fn draw(scene: &mut Scene, series: &Series, style: Style, axes: &Axes, frame: Area) {
    let place = |point| axes.place(frame, series, point);
    let spots = Vec::from_iter(series.points.iter().copied().map(place));
    let placed = (0..spots.len()).filter(|&at| spots[at].0.is_finite() && spots[at].1.is_finite());
    // An end at or below zero has no place on a logarithmic axis, and is taken to be far off it.
    let far_off = |(x, y): Spot| (x.max(frame.left - 1e9), y.min(frame.bottom + 1e9));
    let extents = placed.map(|at| ends(series, at, axes.bottom.scale.is_log).map(place).map(far_off));
    match series.mark {
        Mark::Bars(_) => return extents.for_each(|top| bar(scene, top, style, frame)),
        Mark::Whiskers(_) | Mark::Spread(_) => extents.for_each(|extent| error_bar(scene, extent, style, frame)),
        Mark::Line | Mark::Dots | Mark::Named(_) => {}
    }
    if let Some(pen) = style.pen {
        scene.shapes.extend(frame.clip_path(&spots).into_iter().map(|stretch| pen.line(stretch)));
    }
    let Some(marker) = style.marker else { return };
    let mut marked = Vec::from_iter(spots.into_iter().filter(|&spot| frame.holds(spot)));
    let radius = match (&series.mark, marked.len()) {
        (Mark::Dots, 300..) => 1.7,
        (Mark::Dots, 40..) => 2.7,
        _ => MARKER_RADIUS,
    };
    if let Mark::Line = series.mark {
        marked = thinned(marked, series.colour);
    }
    marked.into_iter().for_each(|spot| marker.draw(scene, spot, radius, style.ink));
}

/// Some of a line's points. Each line starts at another, so that lines which run together both show their markers.
fn thinned(spots: Vec<Spot>, line_number: usize) -> Vec<Spot> {
    let [first, .., last] = spots[..] else { return spots };
    let step = (last.0 - first.0).abs() / (spots.len() - 1) as f64;
    if step > MARKER_SPACING / 2.0 {
        return spots;
    }
    let stride = ((MARKER_SPACING / step).round() as usize).min(spots.len());
    let start = (line_number as f64 * 0.382).fract() * stride as f64;
    spots.into_iter().skip(start as usize).step_by(stride).collect()
}

fn bar(scene: &mut Scene, [from, to]: Segment, style: Style, frame: Area) {
    let gap = 0.04 * (to.0 - from.0);
    let bar = Area { left: from.0 + gap, top: from.1, right: to.0 - gap, bottom: frame.bottom };
    if bar.overlaps(&frame) {
        scene.add(Shape::Polygon(bar.corners().map(|corner| frame.nearest(corner)).into(), style.ink));
    }
}

fn error_bar(scene: &mut Scene, extent @ [from, to]: Segment, style: Style, frame: Area) {
    let pen = Pen::solid(style.ink, 1.4);
    let Some(inside) = frame.clip(extent).filter(|_| from != to) else { return };
    scene.add(pen.line(inside));
    for (x, y) in extent.into_iter().filter(|&end| frame.holds(end)) {
        let cap = |reach: f64| if from.0 == to.0 { (x + reach, y) } else { (x, y + reach) };
        scene.add(pen.line([cap(-CAP_REACH), cap(CAP_REACH)]));
    }
}
