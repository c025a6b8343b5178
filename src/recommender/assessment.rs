//! Measuring a saved model on other data.

use super::Recommender;
use crate::{
    data::{
        dataset::Dataset,
        goal::Goal,
        held_out::{HeldOut, LeftOut, Lists, Offer},
        ids::Ids,
        parts::{Part, Parts},
        protocol::hide_within_users,
        repeats::{merged, positions_in},
        rows::Rows,
        rows::counts,
        training::Task,
    },
    eval::{
        evaluate,
        metrics::{Metric, Metrics},
        outside::Assessment,
    },
    train::{Observer, Quiet},
};
use anyhow::{Context, Result, ensure};

/// Our index for each of `theirs`. Ids that we lack get indices of their own, past ours.
fn translate(theirs: &Ids, ours: &Ids) -> Vec<u32> {
    (ours.len() as u32..).zip(theirs.names()).map(|(spare, name)| ours.index(name).unwrap_or(spare)).collect()
}

/// The rows whose user and item are not among `known`.
fn beyond(rows: &Rows, known: &Rows) -> Rows {
    let positions = positions_in(rows, known);
    rows.filter(|row| positions[row].is_none())
}

/// The rows that are beyond `known`, or later than any event of their pair there.
fn later_than(rows: &Rows, known: &Rows) -> Result<Rows> {
    let latest = merged(&known.events());
    let positions = positions_in(rows, &latest);
    if positions.iter().all(Option::is_none) {
        return Ok(rows.clone());
    }
    let both = rows.times().zip(latest.times());
    let (times, known_times) = both.context(
        "--repeats needs times in both the run's data and this, to tell a repeat from a row that the run has seen",
    )?;
    Ok(rows.filter(|row| positions[row].is_none_or(|at| known_times[at as usize] < times[row])))
}

impl Recommender {
    /// The metrics of [`Recommender::assess`]. `observer` hears the protocol.
    pub fn evaluate(&self, data: &Dataset, seed: u64, observer: &dyn Observer) -> Result<Metrics> {
        let assessment = self.assess(data, &[], seed)?;
        observer.note(&assessment.protocol);
        Ok(assessment.metrics)
    }

    /// Measures the model on a split folder's test part, or on all of any other data. Rows that the run
    /// already has are left out. The usual metrics follow those that are asked for.
    ///
    /// A ranking model must find a known user's new clicks from their history. Anyone else shows
    /// four fifths of their clicks, chosen by `seed`.
    pub fn assess(&self, data: &Dataset, metrics: &[Metric], seed: u64) -> Result<Assessment> {
        self.assess_for(data, metrics, seed, false)
    }

    /// The same with people's own items on offer. One is a hit if they have it again, later than the run knows of.
    pub fn assess_with_repeats(&self, data: &Dataset, metrics: &[Metric], seed: u64) -> Result<Assessment> {
        self.assess_for(data, metrics, seed, true)
    }

    fn assess_for(&self, data: &Dataset, metrics: &[Metric], seed: u64, repeats: bool) -> Result<Assessment> {
        Metric::ensure_suit(metrics, self.task())?;
        if self.task() == Task::Rating {
            self.require_users()?;
        }
        self.check_scale(data)?;
        let goal = Goal::new(data, self.task(), self.header.goal.min_rating)?;
        let goal = if repeats { goal.with_repeats()? } else { goal };
        let typical = self.header.typical_amount.unwrap_or(1.0);
        let users = translate(data.users(), &self.users);
        let items = translate(data.items().ids(), &self.items.ids);
        let whole = || Parts { test: data.rows().clone().into(), ..Parts::default() };
        let mut parts = data.preset().cloned().unwrap_or_else(whole).for_goal(goal);
        if data.preset().is_none() {
            parts.test.seen = goal.reject(data.rows()).chain(&data.unrated);
        }
        let parts = parts.map(|rows| rows.renumber(&users, &items).in_common_units(typical));
        let shape = [self.users.len() + users.len(), self.items.ids.len() + items.len()];
        let (held_out, left_out, method) = match self.task() {
            Task::Rating => self.ratings_to_predict(&parts.test),
            Task::Ranking => self.clicks_to_find(parts, data.preset().is_some(), shape, seed, repeats)?,
        };
        let name = data.name();
        ensure!(
            !held_out.is_empty(),
            "{name} has nothing that this run has not seen and can be scored on{}",
            left_out.describe()
        );
        let source = if data.preset().is_some() { "the test part" } else { "all" };
        let size = held_out.describe([self.header.training_users, self.support.len()]);
        let protocol = format!("protocol: {source} of {name}; {method}; {size}{}", left_out.describe());
        Ok(Assessment {
            metrics: self.model.ask(&Quiet, |model| evaluate(model, &held_out, metrics))?.metrics,
            protocol,
            left_out,
        })
    }

    fn check_scale(&self, data: &Dataset) -> Result<()> {
        const ENOUGH_TO_REACH_THE_TOP: usize = 20;
        let theirs = data.scale();
        let ours = &self.header.scale;
        let is_shorter = ours.dwarfs(theirs.high) && data.rows().len() >= ENOUGH_TO_REACH_THE_TOP;
        let has_scale = self.task() == Task::Rating || self.header.goal.min_rating.is_some();
        ensure!(
            !data.has_ratings() || !has_scale || (ours.admits([theirs.low, theirs.high]) && !is_shorter),
            "{} has ratings from {} to {}, but this model's run from {} to {}",
            data.name(),
            theirs.low,
            theirs.high,
            ours.low,
            ours.high
        );
        Ok(())
    }

    /// What the run itself knows: its evidence, and what else was seen.
    fn own_rows(&self) -> [Rows; 2] {
        let Some(own) = &self.histories else { return Default::default() };
        let evidence = own
            .timelines
            .iter()
            .fold(Rows::of_matrix(&own.evidence), |rows, events| rows.merged_from(events.to_rows()));
        [evidence, Rows::of_matrix(&own.also_seen)]
    }

    fn ratings_to_predict(&self, part: &Part) -> (HeldOut, LeftOut, String) {
        let rows = beyond(&part.hidden, &self.own_rows()[0]);
        let left_out = LeftOut { repeats: part.repeats + part.hidden.len() - rows.len(), ..LeftOut::default() };
        (
            HeldOut::Ratings { rows, scale: self.header.scale.clone(), clip: true },
            left_out,
            "each rating is predicted".into(),
        )
    }

    fn clicks_to_find(
        &self,
        mut parts: Parts,
        is_split: bool,
        shape: [usize; 2],
        seed: u64,
        repeats: bool,
    ) -> Result<(HeldOut, LeftOut, String)> {
        let [own_evidence, own_seen] = self.own_rows();
        let mut method = "each user's earlier parts are shown and masked".to_owned();
        let mut lone_users = 0;
        if !is_split {
            let has_history = |user: u32| (user as usize) < self.users.len();
            let all = parts.test.hidden.clone();
            let users = all.users();
            let known = all.filter(|row| has_history(users[row]));
            let others = hide_within_users(&all.filter(|row| !has_history(users[row])), seed);
            let active = |rows: &Rows| counts(rows.users(), 0).iter().filter(|&&rows| rows > 0).count();
            lone_users = others.shown.as_ref().map_or(0, active) - active(&others.hidden);
            method = format!(
                "{} click(s) of known users are to be found from their histories in the run, and {} of new users from \
                 the other four fifths of theirs",
                known.len(),
                others.hidden.len()
            );
            // What a known user rates low in this data lies in their future.
            let seen_by = parts.test.seen.users();
            let seen = parts.test.seen.filter(|row| !has_history(seen_by[row]));
            parts.test = Part { hidden: known.chain(&others.hidden), seen, ..others };
        }
        let given: Vec<Rows> = parts.before_test().into_iter().map(|rows| beyond(rows, &own_evidence)).collect();
        let evidence = Vec::from_iter([&own_evidence].into_iter().chain(&given));
        let seen = [&own_seen, &parts.valid.seen, &parts.test.seen];
        let mut part = parts.test.clone();
        let mut stale = 0;
        if repeats {
            let wanted = part.wanted(true);
            part = later_than(&wanted, &own_evidence)?.into();
            stale = wanted.len() - part.hidden.len();
            method += "; people's own items are offered and counted";
        }
        let is_scored = |&item: &u32| (item as usize) < self.model.items();
        let new_items = part.has_only_new_items(&self.support) && part.hidden.items().iter().all(is_scored);
        let offer = if new_items { Offer::New } else { Offer::known(repeats) };
        let (lists, mut left_out) = Lists::new(&part, &evidence, &seen, shape, &self.support, offer);
        left_out.users += lone_users;
        left_out.repeats += stale;
        Ok((HeldOut::Lists(lists.into()), left_out, method))
    }
}
