//! What a chart shows, apart from how it is drawn.

/// How a series' points are shown.
#[derive(Clone, Debug)]
pub enum Mark {
    /// Joined by a line.
    Line,
    /// A dot each.
    Dots,
    /// Bars of this width, centred on each x. On a logarithmic axis, the width is in powers of ten.
    Bars(f64),
    /// A dot each, with its name beside it or at the end of a pointer.
    Named(Vec<String>),
    /// A dot each, on a horizontal line that reaches this far to either side.
    Whiskers(Vec<f64>),
    /// Joined by a line, each on a vertical bar that reaches this far up and down.
    Spread(Vec<f64>),
}

/// Points of one colour.
#[derive(Clone, Debug)]
pub struct Series {
    /// Its entry in the legend; empty for none.
    pub label: String,
    /// Points that are not finite are left out, as are those at or below zero on a logarithmic axis.
    pub points: Vec<(f64, f64)>,
    /// How they are shown.
    pub mark: Mark,
    /// A place in the palette: 0 is blue, 1 red, and 7 grey. Among several lines, it also picks dashes and a marker.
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

/// The ends of an axis. One that is not given suits the data.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Limits {
    /// The left or the bottom.
    pub low: Option<f64>,
    /// The right or the top.
    pub high: Option<f64>,
}

impl Limits {
    /// Whether a value is between the ends that are given.
    pub fn hold(self, value: f64) -> bool {
        self.low.is_none_or(|low| low <= value) && self.high.is_none_or(|high| value <= high)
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
    /// Whether the bottom axis is logarithmic.
    pub log_x: bool,
    /// Whether the left and right axes are.
    pub log_y: bool,
    /// The ends of the bottom axis.
    pub x_limits: Limits,
    /// The ends of the left axis.
    pub y_limits: Limits,
    /// Names for the bottom axis at 0, 1, 2 and so on, in place of numbers.
    pub columns: Vec<String>,
    /// The same for the left axis.
    pub rows: Vec<String>,
    /// Drawn in order.
    pub series: Vec<Series>,
}

impl Chart {
    /// A chart with numbers on both axes.
    pub fn new(title: &str, x_label: &str, y_label: &str, series: Vec<Series>) -> Self {
        Self { title: title.into(), x_label: x_label.into(), y_label: y_label.into(), series, ..Self::default() }
    }

    /// Whether it has no point to show.
    pub fn is_empty(&self) -> bool {
        self.series.iter().all(|series| series.points.is_empty())
    }
}
