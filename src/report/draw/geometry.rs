//! Places, rectangles and straight lines on the page, in pixels from its top left.

pub type Spot = (f64, f64);
pub type Segment = [Spot; 2];

pub fn distance(from: Spot, to: Spot) -> f64 {
    ((to.0 - from.0).powi(2) + (to.1 - from.1).powi(2)).sqrt()
}

/// The place that is this share of the way along.
pub fn along([from, to]: Segment, share: f64) -> Spot {
    (from.0 + share * (to.0 - from.0), from.1 + share * (to.1 - from.1))
}

pub fn distance_to_segment(spot: Spot, segment @ [from, to]: Segment) -> f64 {
    let projection = (spot.0 - from.0) * (to.0 - from.0) + (spot.1 - from.1) * (to.1 - from.1);
    let share = projection / distance(from, to).powi(2).max(f64::MIN_POSITIVE);
    distance(spot, along(segment, share.clamp(0.0, 1.0)))
}

pub fn cross(first: Segment, second: Segment) -> bool {
    let parts = |[from, to]: Segment, ends: Segment| {
        let sides = ends.map(|end| (to.0 - from.0) * (end.1 - from.1) - (to.1 - from.1) * (end.0 - from.0));
        sides[0] * sides[1] < 0.0
    };
    parts(first, second) && parts(second, first)
}

#[derive(Clone, Copy, Debug)]
pub struct Area {
    pub left: f64,
    pub top: f64,
    pub right: f64,
    pub bottom: f64,
}

impl Area {
    pub fn from_corner((left, top): Spot, width: f64, height: f64) -> Self {
        Self { left, top, right: left + width, bottom: top + height }
    }

    pub fn width(&self) -> f64 {
        self.right - self.left
    }

    pub fn height(&self) -> f64 {
        self.bottom - self.top
    }

    pub fn centre(&self) -> Spot {
        ((self.left + self.right) / 2.0, (self.top + self.bottom) / 2.0)
    }

    pub fn corners(&self) -> [Spot; 4] {
        [(self.left, self.top), (self.right, self.top), (self.right, self.bottom), (self.left, self.bottom)]
    }

    pub fn grown(&self, by: f64) -> Self {
        Self { left: self.left - by, top: self.top - by, right: self.right + by, bottom: self.bottom + by }
    }

    /// The nearest place inside.
    pub fn nearest(&self, (x, y): Spot) -> Spot {
        (x.clamp(self.left, self.right), y.clamp(self.top, self.bottom))
    }

    pub fn distance_to(&self, spot: Spot) -> f64 {
        distance(spot, self.nearest(spot))
    }

    /// A spot that rounding has put just outside counts as inside.
    pub fn holds(&self, spot: Spot) -> bool {
        self.distance_to(spot) < 0.01
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        self.left < other.right && other.left < self.right && self.top < other.bottom && other.top < self.bottom
    }

    /// The part of a segment that is inside, by Liang and Barsky's method.
    pub fn clip(&self, segment @ [from, to]: Segment) -> Option<Segment> {
        let mut enters = 0.0_f64;
        let mut leaves = 1.0_f64;
        for (start, end, low, high) in [(from.0, to.0, self.left, self.right), (from.1, to.1, self.top, self.bottom)] {
            if start.max(end) < low || start.min(end) > high {
                return None;
            }
            if start != end {
                let [at_low, at_high] = [low, high].map(|edge| (edge - start) / (end - start));
                enters = enters.max(at_low.min(at_high));
                leaves = leaves.min(at_low.max(at_high));
            }
        }
        (enters <= leaves).then(|| [enters, leaves].map(|share| self.nearest(along(segment, share))))
    }

    /// The stretches of a path that are inside. Places that are not finite are passed over.
    pub fn clip_path(&self, path: &[Spot]) -> Vec<Vec<Spot>> {
        let finite = Vec::from_iter(path.iter().copied().filter(|(x, y)| x.is_finite() && y.is_finite()));
        let mut stretches: Vec<Vec<Spot>> = Vec::new();
        for [from, to] in finite.windows(2).filter_map(|pair| self.clip([pair[0], pair[1]])) {
            match stretches.last_mut() {
                Some(stretch) if stretch.last().is_some_and(|&end| distance(end, from) < 0.01) => stretch.push(to),
                _ => stretches.push(vec![from, to]),
            }
        }
        stretches
    }
}
