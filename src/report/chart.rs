//! What a chart shows, apart from how it is drawn.

/// How a series' points are shown.
#[derive(Clone, Debug)]
pub enum Mark {
    /// Joined by a line.
    Line,
    /// A dot each.
    Dots,
    /// Bars of this width, centred on each x.
    Bars(f64),
    /// A dot each, with a name beside it where there is room.
    Named(Vec<String>),
    /// A dot each, on a horizontal line that reaches this far to either side.
    Whiskers(Vec<f64>),
}

/// Points of one colour.
#[derive(Clone, Debug)]
pub struct Series {
    /// Its entry in the legend; empty for none.
    pub label: String,
    /// Points that are not finite are left out.
    pub points: Vec<(f64, f64)>,
    /// How they are shown.
    pub mark: Mark,
    /// A place in the palette: 0 is blue, 1 red, and 7 grey.
    pub colour: usize,
    /// Whether it is read against the right axis.
    pub on_right: bool,
}

impl Series {
    /// A series on the left axis.
    pub fn new(label: &str, mark: Mark, colour: usize, points: impl IntoIterator<Item = (f64, f64)>) -> Self {
        Self { label: label.into(), points: points.into_iter().collect(), mark, colour, on_right: false }
    }
}

/// One panel of a picture.
#[derive(Clone, Debug, Default)]
pub struct Chart {
    /// Above the panel.
    pub title: String,
    /// Below it.
    pub x_label: String,
    /// To its left.
    pub y_label: String,
    /// To its right, if any series is on that axis.
    pub right_label: String,
    /// Whether each x is the base-10 logarithm of what its tick should say.
    pub log_x: bool,
    /// Names for the left axis at 0, 1, 2 and so on, in place of numbers.
    pub rows: Vec<String>,
    /// Drawn in order.
    pub series: Vec<Series>,
}

impl Chart {
    /// A chart with numbers on both axes.
    pub fn new(title: &str, x_label: &str, y_label: &str, series: Vec<Series>) -> Self {
        Self { title: title.into(), x_label: x_label.into(), y_label: y_label.into(), series, ..Self::default() }
    }
}
