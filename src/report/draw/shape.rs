//! What a picture is made of, in either format.

use super::{fonts, geometry::Spot, style::INK};
use plotters::style::RGBAColor;

pub type Ink = RGBAColor;

/// A whole picture, on white. Later shapes cover earlier ones.
pub struct Scene {
    pub size: [u32; 2],
    pub shapes: Vec<Shape>,
}

impl Scene {
    pub fn add(&mut self, shape: Shape) {
        self.shapes.push(shape);
    }

    pub fn letters(&self) -> impl Iterator<Item = char> {
        self.shapes.iter().flat_map(|shape| match shape {
            Shape::Text { text, .. } => text.words.chars(),
            _ => "".chars(),
        })
    }
}

pub enum Shape {
    Line(Vec<Spot>, Pen),
    Polygon(Vec<Spot>, Ink),
    Disc { centre: Spot, radius: f64, ink: Ink },
    Text { text: Text, baseline: Spot, align: Align },
}

#[derive(Clone, Copy)]
pub struct Pen {
    pub ink: Ink,
    pub width: f64,
    /// The lengths of ink and gap in turn; none for a solid line.
    pub dashes: &'static [f64],
}

impl Pen {
    pub const fn solid(ink: Ink, width: f64) -> Self {
        Self { ink, width, dashes: &[] }
    }

    pub fn line(self, path: impl Into<Vec<Spot>>) -> Shape {
        Shape::Line(path.into(), self)
    }
}

/// Which part of a text is at its place.
#[derive(Clone, Copy)]
pub enum Align {
    Start,
    Middle,
    End,
}

/// One line of text.
#[derive(Clone)]
pub struct Text {
    pub words: String,
    /// The em, in pixels.
    pub size: f64,
    pub ink: Ink,
    /// Whether it reads from bottom to top.
    pub upright: bool,
}

impl Text {
    pub fn new(words: &str, size: f64) -> Self {
        // XML has no way to write most of these.
        let words = words.replace(|letter: char| letter.is_control() || matches!(letter, '\u{fffe}' | '\u{ffff}'), " ");
        Self { words, size, ink: INK, upright: false }
    }

    pub fn width(&self) -> f64 {
        self.size * self.words.chars().map(fonts::width).sum::<f64>()
    }

    /// Cut to a width by leaving out its middle, since names tend to differ at their ends.
    pub fn within(self, width: f64) -> Self {
        if self.width() <= width {
            return self;
        }
        let half = (width / self.size - fonts::width('…')) / 2.0;
        let fitting = |letters: &mut dyn Iterator<Item = char>| {
            let mut used = 0.0;
            Vec::from_iter(letters.take_while(|&letter| {
                used += fonts::width(letter);
                used <= half
            }))
        };
        let start = fitting(&mut self.words.chars());
        let end = fitting(&mut self.words.chars().rev());
        Self { words: start.iter().chain(&['…']).chain(end.iter().rev()).collect(), ..self }
    }

    /// With the middle of its height on a spot.
    pub fn at(self, (x, y): Spot, align: Align) -> Shape {
        let drop = 0.35 * self.size;
        Shape::Text { baseline: if self.upright { (x + drop, y) } else { (x, y + drop) }, text: self, align }
    }
}

pub fn widest<'a>(texts: impl IntoIterator<Item = &'a Text>) -> f64 {
    texts.into_iter().map(Text::width).fold(0.0, f64::max)
}
