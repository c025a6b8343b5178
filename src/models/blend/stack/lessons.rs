//! What the re-ranker learns from: lists for people whose hidden clicks the members were not fitted on.

use crate::{
    compute::random::Random,
    data::{protocol::for_each_user, repeats::merged_clicks},
    models::parts::prelude::*,
};

/// What is held out of the members' fits to teach the re-ranker.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum HoldOut {
    /// Whole users, who show some of their clicks.
    #[default]
    Users,
    /// Each user's last events.
    Last,
    /// The latest periods.
    Time,
}

/// The training rows up to some point, and what people went on to have.
pub struct Past {
    pub data: Training,
    /// Users who have a history by then, each with the items that they had next.
    pub wanted: Vec<(usize, Vec<u32>)>,
}

impl Past {
    /// Without each user's last `count` events, of which the first is to be found.
    pub fn before_last(data: &Training, count: usize, repeats: bool) -> Self {
        let log = data.rows.events();
        let mut is_past = vec![true; log.len()];
        for_each_user(&log, |_, mine| {
            log.times().inspect(|times| mine.sort_by_key(|&row| times[row as usize]));
            mine.iter().skip(1).rev().take(count).for_each(|&row| is_past[row as usize] = false);
        });
        let past = data.with_other_rows(merged_clicks(&log.filter(|row| is_past[row])));
        Self::new(data, past, repeats, |later| usize::from(later.items.len() == count))
    }

    /// Without the events after `day`, of which those within `horizon` days are to be found.
    pub fn before_day(data: &Training, day: f64, horizon: f64, repeats: bool) -> Self {
        let log = data.rows.events();
        let days = log.days().unwrap_or_default();
        let past = data.with_other_rows(merged_clicks(&log.filter(|row| days[row] <= day)));
        Self::new(data, past, repeats, |later| later.days.partition_point(|&later| later <= day + horizon))
    }

    /// `count_wanted` says how many of a user's later events are to be found.
    fn new(whole: &Training, data: Training, repeats: bool, count_wanted: impl Fn(Events) -> usize) -> Self {
        let of_user = |user: usize| {
            let events = whole.timelines().of(user);
            let shown = data.timelines().of(user).items;
            let later = events.slice(shown.len()..events.items.len());
            let mut wanted = later.items[..count_wanted(later)].to_vec();
            wanted.sort_unstable();
            wanted.dedup();
            wanted.retain(|item| !data.by_item().span(*item as usize).is_empty() && (repeats || !shown.contains(item)));
            (!shown.is_empty() && !wanted.is_empty()).then_some((user, wanted))
        };
        let wanted = (0..whole.users).filter_map(of_user).collect();
        Self { data, wanted }
    }

    /// Keeps at most `count` of the users.
    pub fn thin(&mut self, count: usize, random: &mut Random) {
        rand::seq::SliceRandom::shuffle(&mut self.wanted[..], random);
        self.wanted.truncate(count);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::rows::Rows;

    #[test]
    fn the_past_holds_nothing_that_is_to_be_found() {
        // User 0 has the items 0, 1, 0 and 2 on days 1 to 4. User 1 has item 2 on day 1, and item 1 on day 9.
        let times = [4, 1, 2, 3, 1, 9].map(|day| day * 86_400).into();
        let log = Rows::new(vec![0, 0, 0, 0, 1, 1], vec![2, 0, 1, 0, 2, 1], vec![1.0; 6], Some(times));
        let data = Training::new(merged_clicks(&log), Sparse::new(0));
        let past = Past::before_day(&data, 2.0, 5.0, true);
        assert_eq!(past.data.timelines().of(0).items, [0, 1]);
        assert_eq!(past.wanted, [(0, vec![0, 2])]);
        assert_eq!(Past::before_day(&data, 2.0, 7.0, false).wanted, [(0, vec![2]), (1, vec![1])]);
        assert_eq!(Past::before_last(&data, 1, false).wanted, [(0, vec![2]), (1, vec![1])]);
        assert_eq!(Past::before_last(&data, 2, true).wanted, [(0, vec![0])]);
    }
}
