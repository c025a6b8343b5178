//! A scene as SVG. Text stays text, and dashes stay one line, so that an editor can change them.

use super::{
    geometry::Spot,
    shape::{Align, Ink, Pen, Scene, Shape, Text},
};
use plotters::style::RGBAColor;

/// Texts are measured in the first of these, and the second is as wide.
const FONTS: &str = "DejaVu Sans, Verdana, sans-serif";

pub fn write(scene: &Scene) -> String {
    let [width, height] = scene.size;
    let shapes: String = scene.shapes.iter().filter_map(element).map(|element| element + "\n").collect();
    format!(
        r#"<?xml version="1.0" encoding="UTF-8"?>
<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" viewBox="0 0 {width} {height}" font-family="{FONTS}" stroke-linejoin="round">
<rect width="{width}" height="{height}" fill="white"/>
{shapes}</svg>
"#
    )
}

fn element(shape: &Shape) -> Option<String> {
    Some(match shape {
        Shape::Line(path, pen) => format!(r#"<polyline points="{}" fill="none" {}/>"#, points(path), stroke(pen)),
        Shape::Polygon(corners, ink) => format!(r#"<polygon points="{}" {}/>"#, points(corners), paint("fill", *ink)),
        Shape::Disc { centre: (x, y), radius, ink } => {
            format!(r#"<circle cx="{x:.2}" cy="{y:.2}" r="{radius:.2}" {}/>"#, paint("fill", *ink))
        }
        Shape::Text { text, .. } if text.words.is_empty() => return None,
        Shape::Text { text, baseline, align } => text_element(text, *baseline, *align),
    })
}

fn text_element(Text { words, size, ink, upright }: &Text, (x, y): Spot, align: Align) -> String {
    let anchor = match align {
        Align::Start => "start",
        Align::Middle => "middle",
        Align::End => "end",
    };
    let turn = if *upright { format!(r#" transform="rotate(-90 {x:.2} {y:.2})""#) } else { String::new() };
    let fill = paint("fill", *ink);
    let words = html_escape::encode_text(words);
    format!(r#"<text x="{x:.2}" y="{y:.2}" font-size="{size}" text-anchor="{anchor}" {fill}{turn}>{words}</text>"#)
}

fn points(spots: &[Spot]) -> String {
    Vec::from_iter(spots.iter().map(|(x, y)| format!("{x:.2},{y:.2}"))).join(" ")
}

fn paint(part: &str, RGBAColor(red, green, blue, opacity): Ink) -> String {
    let opacity = if opacity < 1.0 { format!(r#" {part}-opacity="{opacity}""#) } else { String::new() };
    format!(r##"{part}="#{red:02x}{green:02x}{blue:02x}"{opacity}"##)
}

fn stroke(Pen { ink, width, dashes }: &Pen) -> String {
    let lengths = Vec::from_iter(dashes.iter().map(f64::to_string)).join(" ");
    let dashes = if dashes.is_empty() { String::new() } else { format!(r#" stroke-dasharray="{lengths}""#) };
    format!(r#"{} stroke-width="{width:.1}"{dashes}"#, paint("stroke", *ink))
}
