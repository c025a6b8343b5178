//! A fitted [`drift`](super::drift), read at any time. Between two of an owner's moments it depends on those alone,
//! and far from all of them it fades to 0.

use super::*;

/// The correlation of a process with itself after so much time.
#[inline]
pub fn persistence(gap: f64, span: f64) -> f32 {
    // Short of 1, or two moments would be one.
    const MOST: f32 = 0.999_999;
    /// So many spans leave nothing worth the slow arithmetic of tiny numbers.
    const FAR: f64 = 15.0;
    if gap < FAR * span { (-(gap / span) as f32).exp().min(MOST) } else { 0.0 }
}

/// What knowing the time changes in a prediction of z.
#[derive(Clone, Copy, Default)]
pub struct Shift {
    pub mean: f32,
    pub variance: f32,
}

pub struct Trail {
    starts: Vec<i64>,
    times: Vec<f64>,
    /// Each process's mean, for one moment after another.
    paths: Vec<f32>,
    spans: Vec<f32>,
    /// How much of each process's variance its mean accounts for.
    explained: Vec<f32>,
    /// Each owner's mean drift, which their bias already holds.
    usual: Vec<f32>,
}

impl Trail {
    pub fn load(weights: &Weights) -> Result<Self> {
        let paths = weights.get("paths")?;
        let explained = paths.norm_scalaropt_dim(2, [0], false).square() / paths.size()[0] as f64;
        let time_bits = Vec::<i64>::try_from(weights.get("time_bits")?)?;
        Ok(Self {
            starts: weights.get("starts")?.try_into()?,
            times: time_bits.into_iter().map(bytemuck::cast).collect(),
            paths: tensor::to_vec(paths),
            spans: weights.values("spans")?,
            explained: tensor::to_vec(&explained),
            usual: weights.values("usual")?,
        })
    }

    /// Nothing for an owner that it lacks, or a time that is not known.
    pub fn at(&self, owner: usize, time: f64) -> Shift {
        let Some(&[start, end]) = self.starts.get(owner..owner + 2).filter(|_| time.is_finite()) else {
            return Shift::default();
        };
        let own = start as usize..end as usize;
        let next = own.start + self.times[own.clone()].partition_point(|&moment| moment < time);
        let neighbours = [next.wrapping_sub(1), next].map(|at| Some(at).filter(|at| own.contains(at)));
        let mut shift = Shift { mean: -self.usual[owner], variance: self.usual[owner].powi(2) };
        for (process, (&span, explained)) in self.spans.iter().zip(&self.explained).enumerate() {
            let kept = |at: usize| f64::from(persistence((time - self.times[at]).abs(), span.into()));
            let [before, after] = neighbours.map(|at| at.map_or(0.0, kept));
            let overlap = 1.0 - (before * after).powi(2);
            let shares = [before * (1.0 - after * after) / overlap, after * (1.0 - before * before) / overlap];
            for (at, share) in neighbours.into_iter().zip(shares) {
                shift.mean += at.map_or(0.0, |at| share as f32 * self.paths[at * self.spans.len() + process]);
            }
            shift.variance -= explained * (shares[0] * before + shares[1] * after) as f32;
        }
        shift
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_meets_each_moment_bridges_two_and_fades_beyond_them() {
        // A process of one moment, and one that halves in 10 units.
        let spans = vec![1e-3, 10.0 / std::f32::consts::LN_2];
        let paths = vec![0.25, 1.0, 0.5, 2.0];
        let trail = Trail {
            starts: vec![0, 2],
            times: vec![100.0, 120.0],
            paths,
            spans,
            explained: vec![0.0; 2],
            usual: vec![0.0],
        };
        // Midway, each end has the share ½ (1 - ¼) / (1 - 1/16) = 0.4.
        for (time, expected) in [(100.0, 1.25), (120.0, 2.5), (110.0, 1.2), (90.0, 0.5), (140.0, 0.5), (1e9, 0.0)] {
            assert!((trail.at(0, time).mean - expected).abs() < 1e-4, "at {time}: {}", trail.at(0, time).mean);
        }
        assert_eq!(trail.at(1, 100.0).mean, 0.0);
    }
}
