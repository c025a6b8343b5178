//! Charts as PNG, with an embedded font. Lines wider than a pixel are ragged in plotters' bitmaps,
//! so everything is drawn large and scaled down.

use super::{Chart, Mark, Series};
use anyhow::{Context, Result, anyhow};
use image::{ImageFormat, RgbImage, imageops};
use plotters::{
    coord::{Shift, types::RangedCoordf64},
    prelude::*,
    style::text_anchor::{HPos, Pos, VPos},
};
use std::{io::Cursor, ops::Range, sync::LazyLock};

const ZOOM: i32 = 3;
/// plotters has one table of fonts for the process, so a common name would replace the host's own font.
const FONT: &str = "tchrec";
const INK: RGBColor = RGBColor(45, 45, 50);
const PANEL: RGBColor = RGBColor(234, 234, 240);
const PALETTE: [RGBColor; 10] = [
    RGBColor(31, 100, 200),
    RGBColor(214, 39, 40),
    RGBColor(44, 150, 60),
    RGBColor(240, 130, 20),
    RGBColor(140, 90, 190),
    RGBColor(20, 170, 190),
    RGBColor(140, 86, 75),
    RGBColor(150, 155, 170),
    RGBColor(220, 100, 180),
    RGBColor(170, 170, 30),
];

type Area<'a> = DrawingArea<BitMapBackend<'a>, Shift>;
type Pixel = (i32, i32);

/// Draws the charts as one picture, two to a row.
pub fn png(charts: &[Chart]) -> Result<Vec<u8>> {
    static HAS_FONT: LazyLock<bool> =
        LazyLock::new(|| plotters::style::register_font(FONT, FontStyle::Normal, dejavu::sans::regular()).is_ok());
    anyhow::ensure!(*HAS_FONT, "the embedded font is damaged");
    let columns = charts.len().clamp(1, 2);
    let rows = charts.len().div_ceil(2).max(1);
    let [width, height] = if columns == 1 { [900, 560] } else { [1280, 440 * rows as u32] };
    let size = (width * ZOOM as u32, height * ZOOM as u32);
    let mut pixels = vec![255; (size.0 * size.1 * 3) as usize];
    {
        let root = BitMapBackend::with_buffer(&mut pixels, size).into_drawing_area();
        for (area, chart) in root.split_evenly((rows, columns)).iter().zip(charts) {
            draw(area, chart).map_err(|error| anyhow!("cannot draw `{}`: {error}", chart.title))?;
        }
        root.present()?;
    }
    let large = RgbImage::from_raw(size.0, size.1, pixels).context("the picture has the wrong size")?;
    let mut bytes = Cursor::new(Vec::new());
    imageops::thumbnail(&large, width, height).write_to(&mut bytes, ImageFormat::Png)?;
    Ok(crate::io::output::seal::sealed(bytes.get_ref()))
}

fn font(size: i32) -> TextStyle<'static> {
    (FONT, size * ZOOM).into_font().color(&INK)
}

/// The font has no fallback, so other scripts are spelt in Latin letters.
fn drawable(text: &str) -> String {
    let spell = |letter: char| {
        if (' '..'\u{530}').contains(&letter) {
            letter.to_string()
        } else {
            deunicode::deunicode_char(letter).unwrap_or("?").into()
        }
    };
    text.chars().map(spell).collect()
}

fn finite(series: &Series) -> impl Iterator<Item = (usize, (f64, f64))> {
    series.points.iter().copied().enumerate().filter(|(_, (x, y))| x.is_finite() && y.is_finite())
}

/// A range that is never empty or infinite, on which plotters would loop for ever.
fn span(values: impl Iterator<Item = f64>) -> Range<f64> {
    let (low, high) = values.fold((f64::MAX, f64::MIN), |(low, high), value| (low.min(value), high.max(value)));
    let (low, high) = if low > high { (0.0, 1.0) } else { (low.clamp(-1e30, 1e30), high.clamp(-1e30, 1e30)) };
    let margin = if high - low > 1e-6 * high.abs().max(1e-6) { 0.04 * (high - low) } else { 0.1 * high.abs().max(0.1) };
    low - margin..high + margin
}

/// The x range, and the left and right y ranges.
fn ranges(chart: &Chart) -> [Range<f64>; 3] {
    let reach = |series: &Series, at: usize| match &series.mark {
        Mark::Bars(width) => width / 2.0,
        Mark::Whiskers(reaches) => reaches[at],
        _ => 0.0,
    };
    let xs = chart
        .series
        .iter()
        .flat_map(|series| finite(series).flat_map(move |(at, (x, _))| [x - reach(series, at), x + reach(series, at)]));
    let ys = |on_right| {
        span(chart.series.iter().filter(|series| series.on_right == on_right).flat_map(finite).map(|(_, (_, y))| y))
    };
    let mut left = ys(false);
    if chart.series.iter().any(|series| matches!(series.mark, Mark::Bars(_))) {
        left.start = 0.0;
    } else if !chart.rows.is_empty() {
        left = -0.6..chart.rows.len() as f64 - 0.4;
    }
    [span(xs), left, ys(true)]
}

/// Enough digits to tell neighbouring ticks apart, and no more.
fn tick(value: f64, range: &Range<f64>) -> String {
    let largest = range.start.abs().max(range.end.abs());
    let (unit, suffix) = [(1e9, "G"), (1e6, "M"), (1e4, "k")]
        .into_iter()
        .find(|(least, _)| largest >= *least)
        .map_or((1.0, ""), |(least, suffix)| (if suffix == "k" { 1e3 } else { least }, suffix));
    let ticks = RangedCoordf64::from(range.clone()).key_points(TICKS);
    let is_exact = |digits: &i32| {
        ticks.iter().map(|tick| tick / unit * 10_f64.powi(*digits)).all(|tick| (tick - tick.round()).abs() < 1e-4)
    };
    let digits = (0..9).find(is_exact).unwrap_or(9) as usize;
    if value.abs() < 1e-9 * largest { "0".into() } else { format!("{:.digits$}{suffix}", value / unit) }
}

const TICKS: usize = 9;

fn draw<'a>(area: &Area<'a>, chart: &Chart) -> Result<(), Box<dyn std::error::Error + 'a>> {
    let [xs, left, right] = ranges(chart);
    let has_right = chart.series.iter().any(|series| series.on_right);
    let centre = area.dim_in_pixel().0 as i32 / 2;
    area.draw_text(&drawable(&chart.title), &font(20).pos(Pos::new(HPos::Center, VPos::Top)), (centre, 12 * ZOOM))?;
    let top = legend(area, chart)?;
    let names = chart.rows.iter().map(|name| 8 * name.len() as i32 + 16).max();
    let mut plot = ChartBuilder::on(area)
        .margin(10 * ZOOM)
        .margin_top(top)
        .x_label_area_size(46 * ZOOM)
        .y_label_area_size(names.unwrap_or(72) * ZOOM)
        .right_y_label_area_size(if has_right { 72 } else { 12 } * ZOOM)
        .build_cartesian_2d(xs.clone(), left.clone())?
        .set_secondary_coord(xs.clone(), right.clone());
    plot.plotting_area().fill(&PANEL)?;
    let x_tick = |&x: &f64| {
        if chart.log_x { crate::model::settings::tidy(10_f64.powf(x).round()).to_string() } else { tick(x, &xs) }
    };
    let y_tick = |&y: &f64| {
        if names.is_some() { chart.rows.get(y.round() as usize).cloned().unwrap_or_default() } else { tick(y, &left) }
    };
    // With two axes, each one's text has its series' colour.
    let ink = |on_right: bool| {
        chart.series.iter().find(|series| has_right && series.on_right == on_right).map_or(INK, colour)
    };
    let left_ink = ink(false);
    let right_ink = ink(true);
    plot.configure_mesh()
        .bold_line_style(WHITE.stroke_width(ZOOM as u32))
        .max_light_lines(0)
        .axis_style(TRANSPARENT)
        .set_all_tick_mark_size(4 * ZOOM)
        .x_labels(TICKS)
        .y_labels(if names.is_some() { chart.rows.len() } else { TICKS })
        .x_label_formatter(&x_tick)
        .y_label_formatter(&y_tick)
        .x_label_style(font(15))
        .y_label_style(font(15).color(&left_ink))
        .x_desc(&chart.x_label)
        .y_desc(&chart.y_label)
        .axis_desc_style(font(16))
        .draw()?;
    if has_right {
        plot.configure_secondary_axes()
            .axis_style(TRANSPARENT)
            .set_all_tick_mark_size(4 * ZOOM)
            .y_labels(TICKS)
            .y_label_formatter(&|&y| tick(y, &right))
            .label_style(font(15).color(&right_ink))
            .y_desc(&chart.right_label)
            .axis_desc_style(font(16))
            .draw()?;
    }
    let origin = area.get_base_pixel();
    let mut taken = Vec::new();
    for series in &chart.series {
        let place = |point: (f64, f64)| {
            let (x, y) = if series.on_right {
                plot.borrow_secondary().backend_coord(&point)
            } else {
                plot.backend_coord(&point)
            };
            (x - origin.0, y - origin.1)
        };
        draw_series(area, series, &place, &mut taken)?;
    }
    Ok(())
}

fn colour(series: &Series) -> RGBColor {
    PALETTE[series.colour % PALETTE.len()]
}

/// Lists the series above the panel, where no data can be hidden. Returns where the panel may start.
fn legend<'a>(area: &Area<'a>, chart: &Chart) -> Result<i32, Box<dyn std::error::Error + 'a>> {
    let start = 82 * ZOOM;
    let end = area.dim_in_pixel().0 as i32;
    let mut x = end;
    let mut y = 30 * ZOOM;
    for series in chart.series.iter().filter(|series| !series.label.is_empty()) {
        let label = drawable(&series.label);
        let width = area.estimate_text_size(&label, &font(15))?.0 as i32 + 46 * ZOOM;
        if x + width > end {
            x = start;
            y += 19 * ZOOM;
        }
        match series.mark {
            Mark::Line => area
                .draw(&PathElement::new([(x, y), (x + 20 * ZOOM, y)], colour(series).stroke_width(2 * ZOOM as u32)))?,
            _ => area.draw(&Circle::new((x + 14 * ZOOM, y), 4 * ZOOM, colour(series).filled()))?,
        }
        area.draw_text(&label, &font(15).pos(Pos::new(HPos::Left, VPos::Center)), (x + 25 * ZOOM, y))?;
        x += width;
    }
    Ok((y + 14 * ZOOM).min(area.dim_in_pixel().1 as i32 / 2))
}

/// `taken` holds the corners of the names drawn so far.
fn draw_series<'a>(
    area: &Area<'a>,
    series: &Series,
    place: &dyn Fn((f64, f64)) -> Pixel,
    taken: &mut Vec<[Pixel; 2]>,
) -> Result<(), Box<dyn std::error::Error + 'a>> {
    let colour = colour(series);
    let mut last = None::<Pixel>;
    let dot = |at: Pixel, radius: i32| area.draw(&Circle::new(at, radius, colour.filled()));
    let line = |from: Pixel, to: Pixel| area.draw(&PathElement::new([from, to], colour.stroke_width(2 * ZOOM as u32)));
    let radius = match series.points.len() {
        0..40 => 4 * ZOOM,
        40..300 => 5 * ZOOM / 2,
        _ => 3 * ZOOM / 2,
    };
    for (at, (x, y)) in finite(series) {
        let here = place((x, y));
        match &series.mark {
            // Separate segments with round joints avoid the spikes of plotters' mitres.
            Mark::Line => {
                last.filter(|&last| last != here).map_or(Ok(()), |last| line(last, here))?;
                dot(here, if series.points.len() == 1 { radius } else { ZOOM })?;
            }
            Mark::Dots => dot(here, radius)?,
            Mark::Bars(width) => area.draw(&Rectangle::new(
                [place((x - 0.46 * width, y)), place((x + 0.46 * width, 0.0))],
                colour.filled(),
            ))?,
            Mark::Whiskers(reaches) => {
                line(place((x - reaches[at], y)), place((x + reaches[at], y))).and(dot(here, 5 * ZOOM))?
            }
            Mark::Named(_) => {
                dot(here, radius)?;
                taken.push([(here.0 - radius, here.1 - radius), (here.0 + radius, here.1 + radius)]);
            }
        }
        last = Some(here);
    }
    let Mark::Named(names) = &series.mark else { return Ok(()) };
    for (at, point) in finite(series) {
        let name = drawable(&names[at]);
        let (x, y) = place(point);
        let gap = 6 * ZOOM;
        let width = area.estimate_text_size(&name, &font(14))?.0 as i32;
        let height = 14 * ZOOM;
        let beside = [-height / 2, -height - gap / 2, gap / 2]
            .into_iter()
            .flat_map(|up| [(x + gap, y + up), (x - gap - width, y + up)]);
        let corners = beside.chain([(x - width / 2, y - gap - height), (x - width / 2, y + gap)]);
        let is_free = |[from, to]: &[Pixel; 2]| {
            let is_clear = |[a, b]: &[Pixel; 2]| to.0 < a.0 || b.0 < from.0 || to.1 < a.1 || b.1 < from.1;
            from.0 > 82 * ZOOM && to.0 < area.dim_in_pixel().0 as i32 && taken.iter().all(is_clear)
        };
        if let Some(room) = corners.map(|(x, y)| [(x, y), (x + width, y + height)]).find(is_free) {
            area.draw_text(&name, &font(14), room[0])?;
            taken.push(room);
        }
    }
    Ok(())
}
