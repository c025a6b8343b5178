//! What each person did, in the order in which they did it.

use super::rows::Rows;
use crate::compute::sparse::{group_positions, pieces};
use anyhow::{Result, ensure};
use rayon::prelude::*;
use std::ops::Range;

/// One person's events, oldest first. Rows of one moment, or without times, are in the order of their file.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Events<'a> {
    /// An item may come more than once.
    pub items: &'a [u32],
    /// Days since 1970, or nothing if the data has no times.
    pub days: &'a [f64],
    /// On a damped scale where a typical event is 1, or nothing if the data has no weights.
    pub weights: &'a [f32],
}

impl<'a> Events<'a> {
    /// Items in order, with no times or weights.
    pub fn of(items: &'a [u32]) -> Self {
        Self { items, ..Self::default() }
    }

    /// The weight of the event at a position; 1 if there are none.
    pub fn weight(&self, at: usize) -> f32 {
        self.weights.get(at).copied().unwrap_or(1.0)
    }

    /// The events at some positions.
    pub fn slice(self, span: Range<usize>) -> Self {
        Self {
            items: &self.items[span.clone()],
            days: self.days.get(span.clone()).unwrap_or_default(),
            weights: self.weights.get(span).unwrap_or_default(),
        }
    }
}

/// Fewer events are gathered before another thread would wake.
const WORTH_SHARING: usize = 1 << 13;

/// Twice the typical amount weighs 1.6, and a thousand times it weighs 10.
fn damped(times_typical: f32) -> f32 {
    times_typical.ln_1p() / std::f32::consts::LN_2
}

/// Everyone's [`Events`].
#[derive(Clone, Debug, PartialEq)]
pub struct Timelines {
    starts: Vec<usize>,
    items: Vec<u32>,
    days: Vec<f64>,
    weights: Vec<f32>,
}

impl Timelines {
    /// Of the events behind `rows`, whose users are all below `users`.
    pub(crate) fn new(rows: &Rows, users: usize) -> Self {
        let log = rows.events();
        let (mut order, starts) = group_positions(log.users(), users);
        if let Some(times) = log.times() {
            let own = pieces(&mut order, starts.windows(2).map(|span| span[1] - span[0]));
            own.into_par_iter().for_each(|own| own.sort_unstable_by_key(|&row| (times[row as usize], row)));
        }
        fn gathered<T: Copy + Sync, U: Send>(
            order: &[u32],
            column: Option<&[T]>,
            read: impl Fn(T) -> U + Sync,
        ) -> Vec<U> {
            column.map_or_else(Vec::new, |column| {
                order.par_iter().with_min_len(WORTH_SHARING).map(|&row| read(column[row as usize])).collect()
            })
        }
        let units = log.units();
        Self {
            starts,
            items: gathered(&order, Some(log.items()), |item| item),
            days: gathered(&order, log.times(), |tick| units.clock.day(tick)),
            weights: gathered(&order, log.amounts(), |amount| damped(amount / units.typical_amount)),
        }
    }

    /// The people of each in turn. There are times only if every event has one.
    pub(crate) fn joined(groups: &[Self]) -> Self {
        let mut all = Self { starts: vec![0], items: Vec::new(), days: Vec::new(), weights: Vec::new() };
        let has_weights = groups.iter().any(|group| !group.weights.is_empty());
        for group in groups {
            let (starts, events) = group.parts();
            all.starts.extend(starts[1..].iter().map(|start| all.items.len() + start));
            all.items.extend(events.items);
            all.days.extend(events.days);
            all.weights.extend((0..events.items.len()).filter(|_| has_weights).map(|at| events.weight(at)));
        }
        if all.days.len() < all.items.len() {
            all.days.clear();
        }
        all
    }

    /// Checks parts that come from a file, for a catalogue of `item_count`.
    pub(crate) fn from_parts(starts: Vec<usize>, all: Events, item_count: usize) -> Result<Self> {
        let count = all.items.len();
        let spans = starts.first() == Some(&0) && starts.is_sorted() && starts.last() == Some(&count);
        let fills = [all.days.len(), all.weights.len()].iter().all(|length| [0, count].contains(length));
        let inside = all.items.iter().all(|&item| (item as usize) < item_count);
        ensure!(spans && fills && inside, "the histories' events are inconsistent");
        Ok(Self { starts, items: all.items.into(), days: all.days.into(), weights: all.weights.into() })
    }

    /// Where each person's events start, and everyone's in turn.
    pub(crate) fn parts(&self) -> (&[usize], Events<'_>) {
        (&self.starts, Events { items: &self.items, days: &self.days, weights: &self.weights })
    }

    /// The day of anyone's latest event, if there are times.
    pub(crate) fn last_day(&self) -> Option<f64> {
        self.days.iter().copied().reduce(f64::max)
    }

    /// How many people there are.
    pub fn people(&self) -> usize {
        self.starts.len() - 1
    }

    /// One person's events.
    pub fn of(&self, person: usize) -> Events<'_> {
        self.parts().1.slice(self.starts[person]..self.starts[person + 1])
    }

    /// A click for each event, in the units of [`Rows::in_common_units`].
    pub(crate) fn to_rows(&self) -> Rows {
        let of_person = |person: usize| std::iter::repeat_n(person as u32, self.of(person).items.len());
        let users = (0..self.people()).flat_map(of_person).collect();
        let amounts = Vec::from_iter(self.weights.iter().map(|weight| weight.exp2() - 1.0));
        Rows::new(users, self.items.clone(), vec![1.0; self.items.len()], None)
            .with_days((!self.days.is_empty()).then_some(&self.days))
            .with_amounts((!amounts.is_empty()).then_some(amounts))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::repeats::merged_clicks;

    #[test]
    fn events_follow_time_and_then_the_file_with_repeats_kept() {
        const DAY: i64 = 86_400;
        let times = vec![2 * DAY, DAY, DAY, 0, DAY];
        let log = Rows::new(vec![0, 0, 0, 1, 0], vec![7, 9, 7, 5, 8], vec![1.0; 5], Some(times));
        let pairs = merged_clicks(&log.with_amounts(Some(vec![1.0, 3.0, 7.0, 1.0, 1.0])));
        assert_eq!(pairs.items(), [7, 9, 5, 8]);
        let timelines = Timelines::new(&pairs, 3);
        let expected = Events { items: &[9, 7, 8, 7], days: &[1.0, 1.0, 1.0, 2.0], weights: &[2.0, 3.0, 1.0, 1.0] };
        assert_eq!(timelines.of(0), expected);
        assert_eq!(timelines.of(2), Events::default());
        assert_eq!(Timelines::new(&timelines.to_rows(), 3), timelines);
        let without_the_repeated = Timelines::new(&pairs.filter(|row| row > 0), 3);
        assert_eq!(without_the_repeated.of(0).items, [9, 8]);
    }
}
