//! Values in a rating column that stand apart from its scale: typing errors, and marks for "not rated".

use rayon::prelude::*;

/// Fewer ratings than this say too little about their scale.
const ENOUGH: usize = 10;
/// More distinct strays than this are the tail of a distribution.
const MOST_STRAYS: usize = 10;
/// Tops of scales that people use, so that a rare value just above one is a slip.
const CUSTOMARY_TOPS: [f32; 4] = [1.0, 5.0, 10.0, 100.0];
const BLANK_MARKS: [f32; 7] = [99.0, 999.0, 9999.0, -9.0, -99.0, -999.0, -9999.0];

/// The distinct values in order, with their counts. Values that agree to three digits count as one.
pub struct Tally(Vec<(f32, usize)>);

pub struct Oddity {
    pub values: Vec<f32>,
    count: usize,
    /// The range of the other ratings.
    usual: [f32; 2],
}

fn total(values: &[(f32, usize)]) -> usize {
    values.iter().map(|(_, count)| count).sum()
}

impl Tally {
    pub fn of(ratings: &[f32]) -> Self {
        let count_part = |ratings: &[f32]| {
            let mut buckets = vec![(0.0, 0); 1 << 18];
            for &rating in ratings {
                let bucket = &mut buckets[(rating.to_bits() >> 14) as usize];
                *bucket = (rating, bucket.1 + 1);
            }
            Vec::from_iter(buckets.into_iter().filter(|(value, count)| *count > 0 && value.is_finite()))
        };
        let mut found: Vec<(f32, usize)> = ratings.par_chunks(1 << 22).flat_map_iter(count_part).collect();
        found.sort_by(|first, second| first.0.total_cmp(&second.0));
        Self(found.chunk_by(|first, second| first.0 == second.0).map(|same| (same[0].0, total(same))).collect())
    }

    pub fn remove(&mut self, value: f32) {
        self.0.retain(|(other, _)| *other != value);
    }

    pub fn starts_at_zero(&self) -> bool {
        self.0.first().is_some_and(|(lowest, _)| *lowest == 0.0)
    }

    /// The one value below zero, if there is just one.
    pub fn lone_negative(&self) -> Option<f32> {
        let negative = &self.0[..self.0.partition_point(|(value, _)| *value < 0.0)];
        <[_; 1]>::try_from(negative).ok().map(|[(value, _)]| value)
    }

    /// A value such as 99 far outside the others, as matrices mark their blanks.
    pub fn blank_mark(&self) -> Option<f32> {
        let is_mark = |mark: f32, others: &[(f32, usize)]| {
            BLANK_MARKS.contains(&mark)
                && others.len() > 1
                && others.iter().all(|(value, _)| 4.0 * value.abs() < mark.abs())
        };
        let ends = [self.0.split_last(), self.0.split_first()];
        ends.into_iter().flatten().find(|(end, others)| is_mark(end.0, others)).map(|(end, _)| end.0)
    }

    pub fn oddity(&self) -> Option<Oddity> {
        let all = &self.0;
        if total(all) < ENOUGH {
            return None;
        }
        let cuts = (1..all.len().min(MOST_STRAYS + 1)).rev();
        let above =
            cuts.clone().map(|strays| all.split_at(all.len() - strays)).find(|(usual, odd)| are_above(odd, usual));
        let below = cuts.map(|strays| all.split_at(strays)).find(|(odd, usual)| are_below(odd, usual));
        let mut odd: Vec<(f32, usize)> =
            [above.map(|cut| cut.1), below.map(|cut| cut.0)].into_iter().flatten().flatten().copied().collect();
        let marks = [self.blank_mark(), self.unrated_mark()];
        odd.extend(
            all.iter().filter(|entry| marks.contains(&Some(entry.0)) && !odd.contains(entry)).collect::<Vec<_>>(),
        );
        let mut usual = all.iter().filter(|entry| !odd.contains(entry)).map(|(value, _)| *value);
        let low = usual.next().filter(|_| !odd.is_empty())?;
        let values = odd.iter().map(|(value, _)| *value).collect();
        Some(Oddity { values, count: total(&odd), usual: [low, usual.next_back().unwrap_or(low)] })
    }

    /// A common 0 or -1 below a positive scale, with a gap or a steep drop to the next value. Counts would go on falling.
    fn unrated_mark(&self) -> Option<f32> {
        let [(mark, count), (next, next_count), (after, _), ..] = self.0[..] else { return None };
        let is_common = count >= 3 && 20 * count >= total(&self.0);
        let has_gap = next - mark > 1.5 * (after - next) && self.0.len() < 200;
        let has_dip = count > 4 * next_count && self.0[2..].iter().any(|(_, other)| 4 * other > 3 * next_count);
        ([0.0, -1.0].contains(&mark) && next > 0.0 && is_common && (has_gap || has_dip)).then_some(mark)
    }
}

fn are_rare(odd: &[(f32, usize)], usual: &[(f32, usize)]) -> bool {
    total(odd) <= (total(usual) / 100).max(if total(usual) >= 4 * ENOUGH { 2 } else { 1 })
}

fn are_above(odd: &[(f32, usize)], usual: &[(f32, usize)]) -> bool {
    let low = usual[0].0;
    let top = usual[usual.len() - 1].0;
    let range = top - low;
    let gap = odd[0].0 - top;
    let is_far = gap >= range.max(top.abs()) && odd[0].0 > 5.0 && top != 0.0;
    // Ratings crowd up to the top of their scale, where a distribution's tail would thin out.
    let crowd = total(&usual[usual.partition_point(|(value, _)| *value < top - range / 10.0)..]);
    let is_crowded = crowd >= 20 * total(odd) && 50 * crowd >= total(usual) && range > 0.0;
    let is_customary =
        |value: f32| CUSTOMARY_TOPS.iter().any(|customary| (0.98 * customary..=*customary).contains(&value));
    let is_beyond = if is_customary(top) {
        !is_customary(odd[0].0) || gap > range / 5.0
    } else {
        !is_customary(odd[0].0) && gap > range / 2.0
    };
    let is_past_the_top = is_crowded && is_beyond;
    (is_far && are_rare(odd, usual)) || is_past_the_top
}

fn are_below(odd: &[(f32, usize)], usual: &[(f32, usize)]) -> bool {
    let highest_odd = odd[odd.len() - 1].0;
    let [low, top] = [usual[0].0, usual[usual.len() - 1].0];
    let is_far = low - highest_odd >= (top - low).max(top.abs()) && top > low;
    let is_below_zero = low > 0.0 && highest_odd < 0.0 && 100 * total(odd) <= total(usual);
    (is_far && highest_odd < 0.0 && are_rare(odd, usual)) || is_below_zero
}

impl Oddity {
    /// `column` is that of the ratings.
    pub fn explain(&self, value: f32, column: Option<usize>) -> String {
        let listed = Vec::from_iter(self.values.iter().map(f32::to_string)).join(",");
        let [low, high] = self.usual;
        let as_counts =
            column.filter(|_| value > high).map(|at| format!(", or --weight-column {} if these are counts", at + 1));
        format!(
            "the rating {value} stands apart from the others, which run from {low} to {high} ({} such row(s)): \
             pass --unrated {listed} to set them aside as not rated, or --unrated none to keep them{}",
            self.count,
            as_counts.unwrap_or_default()
        )
    }
}
