//! The lists that the re-ranker learns from, each proposed by members that were fitted without its hits.

use super::{
    HoldOut, Stack,
    candidates::{Proposal, Proposer},
    lessons::Past,
};
use crate::{compute::random::Random, data::protocol::hide_a_fifth, models::parts::prelude::*, train::Log};
use std::time::Instant;

const LISTS_AT_ONCE: usize = 256;

/// Lists of candidates to learn from.
pub struct Examples {
    pub proposal: Proposal,
    /// Each hit's share of its list's weight.
    pub hits: Tensor,
}

impl Stack {
    /// Trials that differ only in the network's settings share their examples, which cost a fit for each fold.
    pub(super) fn remembered_examples(&self, trainer: &mut Trainer) -> Result<Examples> {
        let Self { hold_out, folds, period, repeats, candidates, examples, members, .. } = self;
        let key = format!(
            "examples {hold_out:?} {folds} {period} {repeats} {candidates} {examples} {}",
            serde_json::to_string(members)?
        );
        if let Some((_, log)) = trainer.memo.get(&key) {
            trainer.log.absorb(log);
        } else {
            let began = Instant::now();
            trainer.memo.retain(|other, _| !other.starts_with("examples "));
            let Examples { proposal, hits } = self.examples(trainer, &mut random::stream(trainer.seed, 1))?;
            let tensors =
                Weights::default().with("items", proposal.items).with("features", proposal.features).with("hits", hits);
            trainer.memo.insert(
                key.clone(),
                (tensors, Log { reused_seconds: began.elapsed().as_secs_f64(), ..Log::default() }),
            );
        }
        let [items, features, hits] =
            ["items", "features", "hits"].map(|name| trainer.memo[&key].0[name].to(trainer.device));
        Ok(Examples { proposal: Proposal { items, features }, hits })
    }

    fn examples(&self, trainer: &Trainer, random: &mut Random) -> Result<Examples> {
        let parts = match self.hold_out {
            HoldOut::Users => self.examples_of_users(trainer, random)?,
            _ => self.examples_of_the_past(trainer, random)?,
        };
        let joined = |part: fn(&Examples) -> &Tensor| Tensor::cat(&Vec::from_iter(parts.iter().map(part)), 0);
        let proposal =
            Proposal { items: joined(|part| &part.proposal.items), features: joined(|part| &part.proposal.features) };
        Ok(Examples { proposal, hits: joined(|part| &part.hits) })
    }

    /// With the members fitted on other rows, for as long as they were on the trainer's.
    fn proposer_of(&self, data: &Training, trainer: &Trainer) -> Result<Proposer> {
        trainer.deadline.check()?;
        let mut again = Trainer {
            replay: &trainer.log.kept_epochs,
            replayed_choices: &trainer.log.choices,
            deadline: trainer.deadline,
            ..Trainer::new(data, trainer.device, trainer.seed)
        };
        self.proposer(&self.fit_members(&mut again, trainer.data.size().days)?, trainer.device)
    }

    fn examples_of_users(&self, trainer: &Trainer, random: &mut Random) -> Result<Vec<Examples>> {
        let data = trainer.data;
        let order = random::permutation(random, data.users);
        let mut parts = Vec::new();
        for fold in order.chunks(data.users.div_ceil(self.folds)) {
            let proposer = self.proposer_of(&data.without_users(fold), trainer)?;
            let users: Vec<_> = fold.iter().cycle().take(self.examples.div_ceil(self.folds)).collect();
            for users in users.chunks(LISTS_AT_ONCE) {
                trainer.deadline.check()?;
                let mut clicks: Vec<Vec<u32>> =
                    users.iter().map(|&&user| data.by_user().indices(user as usize).to_vec()).collect();
                let halves: Vec<_> = clicks.iter_mut().map(|clicks| hide_a_fifth(clicks, random)).collect();
                let ones = vec![1.0; data.items];
                let shown_events = |(&&user, (hidden, _)): (&&u32, &(&[u32], _))| {
                    Query::of_user(data, user as usize).keeping(|item| !hidden.contains(&item))
                };
                let narrowed = Vec::from_iter(users.iter().zip(&halves).map(shown_events));
                let queries = Vec::from_iter(halves.iter().zip(&narrowed).map(|((_, shown), narrowed)| Query {
                    events: narrowed.query().events,
                    ..Query::new(None, shown, &ones[..shown.len()])
                }));
                parts.push(Examples::new(&proposer, &queries, halves.iter().map(|(hidden, _)| *hidden))?);
            }
        }
        Ok(parts)
    }

    fn examples_of_the_past(&self, trainer: &Trainer, random: &mut Random) -> Result<Vec<Examples>> {
        let data = trainer.data;
        let [first_day, last_day] = data.period().unwrap_or_default();
        let horizon = self.period * (last_day - first_day);
        let mut parts = Vec::new();
        for fold in 1..=self.folds {
            // Periods overlap by half, which gives more lists from recent times.
            let day = last_day - horizon * (fold + 1) as f64 / 2.0;
            let mut past = match self.hold_out {
                HoldOut::Time => Past::before_day(data, day, horizon, self.repeats),
                _ => Past::before_last(data, fold, self.repeats),
            };
            past.thin(self.examples.div_ceil(self.folds), random);
            if past.wanted.is_empty() {
                continue;
            }
            let proposer = self.proposer_of(&past.data, trainer)?;
            for people in past.wanted.chunks(LISTS_AT_ONCE) {
                trainer.deadline.check()?;
                let query =
                    |(user, _): &(usize, _)| Query { repeats: self.repeats, ..Query::of_user(&past.data, *user) };
                let wanted = people.iter().map(|(_, wanted)| &wanted[..]);
                parts.push(Examples::new(&proposer, &Vec::from_iter(people.iter().map(query)), wanted)?.with_hits());
            }
        }
        let has_lists = parts.iter().any(|part: &Examples| part.hits.numel() > 0);
        ensure!(has_lists, "nobody with a history has a later event from which stack could learn: set hold_out=users");
        Ok(parts)
    }
}

impl Examples {
    /// A list for each query, who has some items that are `wanted`.
    fn new<'a>(proposer: &Proposer, queries: &[Query], wanted: impl Iterator<Item = &'a [u32]>) -> Result<Self> {
        let proposal = proposer.proposal(queries)?;
        let wanted = Sparse::from_rows(proposer.ties.popularity.len(), wanted.map(worths));
        let hits = Bags::new(&wanted, proposer.device).dense().gather(1, &proposal.items, false);
        Ok(Self { proposal, hits })
    }

    /// Without the lists that have no hit, and so teach nothing.
    fn with_hits(self) -> Self {
        let lists = self.hits.amax(1, false).nonzero().view(-1);
        let [items, features, hits] =
            [self.proposal.items, self.proposal.features, self.hits].map(|all| all.index_select(0, &lists));
        Self { proposal: Proposal { items, features }, hits }
    }
}

/// A hit is worth what it adds to its user's NDCG, so people with few clicks count as much.
fn worths(hidden: &[u32]) -> impl Iterator<Item = (u32, f32)> {
    let worth = crate::eval::metrics::dcg(&vec![true; hidden.len().clamp(1, 100)]).recip() as f32;
    hidden.iter().map(move |&item| (item, worth))
}
