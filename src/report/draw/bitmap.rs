//! A scene as PNG. Edges are ragged in plotters' bitmaps, so everything is painted large and scaled down.

use super::{
    fonts::Fonts,
    geometry::{Segment, Spot, along, distance},
    shape::{Align, Ink, Pen, Scene, Shape, Text},
};
use ab_glyph::{Font, FontArc, GlyphId, ScaleFont};
use anyhow::{Context, Result};
use image::{ImageFormat, RgbImage, imageops};
use plotters::{
    coord::Shift,
    prelude::{BitMapBackend, Circle, Color, DrawingArea, IntoDrawingArea, Polygon},
};
use std::io::Cursor;

const ZOOM: u32 = 3;

pub fn paint(scene: &Scene) -> Result<Vec<u8>> {
    let [width, height] = scene.size;
    let mut pixels = vec![255; 3 * (width * ZOOM) as usize * (height * ZOOM) as usize];
    {
        let area = BitMapBackend::with_buffer(&mut pixels, (width * ZOOM, height * ZOOM)).into_drawing_area();
        let canvas = Canvas { area, fonts: Fonts::for_letters(scene.letters())? };
        scene.shapes.iter().try_for_each(|shape| canvas.shape(shape))?;
    }
    let large = RgbImage::from_raw(width * ZOOM, height * ZOOM, pixels).context("the picture has the wrong size")?;
    let mut bytes = Cursor::new(Vec::new());
    imageops::thumbnail(&large, width, height).write_to(&mut bytes, ImageFormat::Png)?;
    Ok(bytes.into_inner())
}

/// The large pixel in which a spot lies.
fn pixel((x, y): Spot) -> (i32, i32) {
    ((x * f64::from(ZOOM)).floor() as i32, (y * f64::from(ZOOM)).floor() as i32)
}

struct Canvas<'a> {
    area: DrawingArea<BitMapBackend<'a>, Shift>,
    fonts: Fonts,
}

impl Canvas<'_> {
    fn shape(&self, shape: &Shape) -> Result<()> {
        match shape {
            Shape::Line(path, pen) => inked(path, pen.dashes).into_iter().try_for_each(|part| self.segment(part, pen)),
            Shape::Polygon(corners, ink) => self.polygon(corners, *ink),
            Shape::Disc { centre, radius, ink } => {
                Ok(self.area.draw(&Circle::new(pixel(*centre), (radius * f64::from(ZOOM)).round(), ink.filled()))?)
            }
            Shape::Text { text, baseline, align } => self.text(text, *baseline, *align),
        }
    }

    fn polygon(&self, corners: &[Spot], ink: Ink) -> Result<()> {
        let corners = Vec::from_iter(corners.iter().copied().map(pixel));
        Ok(self.area.draw(&Polygon::new(corners, ink.filled()))?)
    }

    /// A strip for each segment avoids the spikes of plotters' mitres.
    fn segment(&self, [from, to]: Segment, pen: &Pen) -> Result<()> {
        // A polygon's edge pixels are painted too, which widens it by one.
        let reach = (pen.width - 1.0 / f64::from(ZOOM)) / 2.0 / distance(from, to).max(f64::MIN_POSITIVE);
        let beside = |(x, y): Spot, side: f64| (x + side * reach * (to.1 - from.1), y - side * reach * (to.0 - from.0));
        self.polygon(&[beside(from, 1.0), beside(to, 1.0), beside(to, -1.0), beside(from, -1.0)], pen.ink)
    }

    /// plotters sets a text in one font, and a title may need several.
    fn text(&self, text: &Text, baseline: Spot, align: Align) -> Result<()> {
        let em = text.size as f32 * ZOOM as f32;
        let scale = |font: &FontArc| em * font.height_unscaled() / font.units_per_em().unwrap_or(1000.0);
        let advance = |&(font, glyph): &(&FontArc, GlyphId)| font.as_scaled(scale(font)).h_advance(glyph);
        let glyphs = self.fonts.glyphs(&text.words);
        let width: f32 = glyphs.iter().map(advance).sum();
        let mut pen = match align {
            Align::Start => 0.0,
            Align::Middle => -width / 2.0,
            Align::End => -width,
        };
        let (x, y) = pixel(baseline);
        let mut dots = Vec::new();
        for pair @ &(font, glyph) in &glyphs {
            if let Some(outline) = font.outline_glyph(glyph.with_scale_and_position(scale(font), (pen, 0.0))) {
                let corner = outline.px_bounds().min;
                outline.draw(|on, down, cover| {
                    dots.push((corner.x as i32 + on as i32, corner.y as i32 + down as i32, cover))
                });
            }
            pen += advance(pair);
        }
        for (on, down, cover) in dots.into_iter().filter(|&(.., cover)| cover > 0.0) {
            let at = if text.upright { (x + down, y - on) } else { (x + on, y + down) };
            self.area.draw_pixel(at, &text.ink.mix(cover.min(1.0).into()))?;
        }
        Ok(())
    }
}

/// The parts of a path that its dashes cover.
fn inked(path: &[Spot], dashes: &[f64]) -> Vec<Segment> {
    let mut parts = Vec::new();
    let mut dash = 0;
    let mut left_of_dash = dashes.first().copied().unwrap_or(f64::INFINITY);
    for segment in path.windows(2).map(|pair| [pair[0], pair[1]]) {
        let length = distance(segment[0], segment[1]);
        let mut done = 0.0;
        while done < length {
            let end = length.min(done + left_of_dash);
            if dash % 2 == 0 {
                parts.push([along(segment, done / length), along(segment, end / length)]);
            }
            left_of_dash -= end - done;
            done = end;
            if left_of_dash < 1e-6 {
                dash += 1;
                left_of_dash = dashes[dash % dashes.len()];
            }
        }
    }
    parts
}
