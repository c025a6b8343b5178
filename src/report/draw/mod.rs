//! Charts are laid out once, as shapes, which `bitmap` paints as PNG and `vector` writes as SVG.

mod axis;
mod bitmap;
mod fonts;
mod geometry;
mod legend;
mod marks;
mod names;
mod panel;
mod scale;
mod shape;
mod style;
mod vector;

use super::Chart;
use crate::io::output::seal;
use anyhow::{Context, Result, ensure};
use geometry::Area;
use shape::{Align, Scene, Text};
use std::ops::RangeInclusive;

const SIDES: RangeInclusive<u32> = 200..=4000;
/// The factors of width and height by which a crowded picture grows, if no size was asked for.
const GROWTH: [[f64; 2]; 5] = [[1.0, 1.0], [1.0, 1.4], [1.4, 1.8], [2.0, 2.6], [3.0, 4.0]];

/// Draws the charts as one PNG picture, two to a row.
pub fn png(charts: &[Chart]) -> Result<Vec<u8>> {
    Figure::new(charts).png()
}

/// Draws the charts as one SVG picture, two to a row.
pub fn svg(charts: &[Chart]) -> Result<Vec<u8>> {
    Figure::new(charts).svg()
}

/// Charts as one picture, two to a row.
#[derive(Clone, Copy, Debug)]
pub struct Figure<'a> {
    /// The panels.
    pub charts: &'a [Chart],
    /// One title in place of the charts' own; empty for none at all.
    pub title: Option<&'a str>,
    /// The width and height in pixels. Without it, the picture is as large as its labels need.
    pub size: Option<[u32; 2]>,
}

impl<'a> Figure<'a> {
    /// With the charts' own titles, at the usual size.
    pub fn new(charts: &'a [Chart]) -> Self {
        Self { charts, title: None, size: None }
    }

    /// The bytes of a PNG file.
    pub fn png(&self) -> Result<Vec<u8>> {
        Ok(seal::sealed_png(&bitmap::paint(&self.scene()?)?))
    }

    /// The bytes of an SVG file, in which text stays text.
    pub fn svg(&self) -> Result<Vec<u8>> {
        Ok(seal::sealed_svg(&vector::write(&self.scene()?)))
    }

    /// The letters that the PNG shows as boxes, because no font on this machine has them.
    pub fn letters_without_font(&self) -> Result<String> {
        Ok(fonts::Fonts::for_letters(self.scene()?.letters())?.missing())
    }

    fn scene(&self) -> Result<Scene> {
        if let Some([width, height]) = self.size {
            let is_allowed = SIDES.contains(&width) && SIDES.contains(&height);
            ensure!(is_allowed, "a picture's sides are from {} to {} pixels", SIDES.start(), SIDES.end());
            let scene = self.lay_out([width, height])?;
            return scene.with_context(|| format!("the labels do not fit in {width}x{height}: choose a larger size"));
        }
        let rows = self.charts.len().div_ceil(2) as f64;
        let [width, height] = if self.charts.len() < 2 { [900.0, 560.0] } else { [1280.0, 440.0 * rows] };
        let sizes = GROWTH.iter().map(|[wider, taller]| [(width * wider) as u32, (height * taller) as u32]);
        let mut scenes = sizes.filter_map(|size| self.lay_out(size).transpose());
        scenes.next().context("the chart has too many labels to draw")?
    }

    /// Gives nothing if the picture is too small for its labels.
    fn lay_out(&self, size: [u32; 2]) -> Result<Option<Scene>> {
        let mut scene = Scene { size, shapes: Vec::new() };
        let mut page = Area { left: 0.0, top: 0.0, right: size[0].into(), bottom: size[1].into() };
        if let Some(title) = self.title.filter(|title| !title.is_empty()) {
            let title = Text::new(title, style::TITLE_SIZE).within(page.width() - 20.0);
            scene.add(title.at((page.width() / 2.0, 20.0), Align::Middle));
            page.top += 26.0;
        }
        let columns = self.charts.len().clamp(1, 2);
        let width = page.width() / columns as f64;
        let height = page.height() / self.charts.len().div_ceil(columns) as f64;
        for (at, chart) in self.charts.iter().enumerate() {
            let corner = ((at % columns) as f64 * width, page.top + (at / columns) as f64 * height);
            let title = if self.title.is_some() { "" } else { &chart.title };
            let axes = axis::Axes::of(chart).with_context(|| format!("cannot draw `{}`", chart.title))?;
            if panel::draw(&mut scene, chart, title, &axes, Area::from_corner(corner, width, height)).is_none() {
                return Ok(None);
            }
        }
        Ok(Some(scene))
    }
}
