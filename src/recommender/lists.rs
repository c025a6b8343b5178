//! Recommendations and similar items, with ids and titles.

use super::Recommender;
use crate::{
    data::training::Task,
    eval::rank::{self, List, Lister, Person},
    io::lists::History,
    model::{Model, Query},
    train::{Observer, Quiet},
};
use anyhow::{Context, Result, ensure};

/// List entries held at once while streaming.
pub(super) const BATCH_ENTRIES: usize = 1 << 18;
const REASONS: usize = 3;

/// Whom to recommend to.
#[derive(Clone, Copy)]
pub enum Audience<'a> {
    /// A user of the training data, by id.
    User(&'a str),
    /// The same, with what they have done since.
    Returning(&'a str, &'a History),
    /// Every user of the training data.
    Everyone,
    /// People known only by their lists.
    Newcomers(&'a [History]),
}

/// What a list may hold. Items are ids or titles.
#[derive(Clone, Debug, Default)]
pub struct Request {
    /// The length of each list.
    pub count: usize,
    /// If set, only these items are listed.
    pub allow: Option<Vec<String>>,
    /// These items are never listed.
    pub exclude: Vec<String>,
    /// If there are any, an item must have one of these genres.
    pub genres: Vec<String>,
    /// Whether to fill [`Recommendation::because`].
    pub explain: bool,
    /// Whether what a person already likes may be listed.
    pub repeats: bool,
}

impl Request {
    /// The best `count` items, unfiltered.
    pub fn top(count: usize) -> Self {
        Self { count, ..Self::default() }
    }
}

/// One entry of a list.
#[derive(Clone, Debug, PartialEq)]
pub struct Recommendation<'a> {
    /// The item's id.
    pub item: &'a str,
    /// Its title, or nothing.
    pub title: &'a str,
    /// A predicted rating, or a ranking model's own score.
    pub score: f32,
    /// The person's own titles that contributed most.
    pub because: Vec<&'a str>,
}

impl Recommender {
    /// The best unseen items for a user of the training data.
    pub fn for_user(&self, id: &str, count: usize) -> Result<Vec<Recommendation<'_>>> {
        self.one_list(Audience::User(id), count)
    }

    /// The best unseen items for a new person, without retraining.
    pub fn for_history(&self, history: &History, count: usize) -> Result<Vec<Recommendation<'_>>> {
        self.one_list(Audience::Newcomers(std::slice::from_ref(history)), count)
    }

    fn one_list(&self, audience: Audience, count: usize) -> Result<Vec<Recommendation<'_>>> {
        let mut found = Vec::new();
        self.recommend(audience, &Request::top(count), &Quiet, |_, list| {
            found = list;
            Ok(())
        })?;
        Ok(found)
    }

    /// Hands `take` each person's name and list, a batch at a time. `observer` hears what was skipped.
    pub fn recommend<'a>(
        &'a self,
        audience: Audience,
        request: &Request,
        observer: &dyn Observer,
        take: impl FnMut(&str, Vec<Recommendation<'a>>) -> Result<()>,
    ) -> Result<()> {
        self.list_for(audience, request, observer, take).map(drop)
    }

    /// The same, and how many people got the most popular items.
    pub(super) fn list_for<'a>(
        &'a self,
        audience: Audience,
        request: &Request,
        observer: &dyn Observer,
        mut take: impl FnMut(&str, Vec<Recommendation<'a>>) -> Result<()>,
    ) -> Result<usize> {
        if !matches!(audience, Audience::Newcomers(_)) {
            self.require_users()?;
        }
        ensure!(
            !request.repeats || self.task() == Task::Ranking,
            "--repeats is for ranking models, and {} predicts ratings",
            self.model_name()
        );
        let finder = self.finder();
        let standing = self.standing(request, &finder, observer)?;
        let newcomers;
        let people: Vec<(&str, Person)> = match audience {
            Audience::User(id) => vec![self.known(self.named_user(id)?, request)?],
            Audience::Returning(id, history) => {
                let user = self.named_user(id)?;
                newcomers = self.continued(user, &self.newcomers(std::slice::from_ref(history), &finder, observer)?)?;
                // Their stored vector knows nothing of the new events, so they are scored as a new person is.
                vec![(self.users.name(user), Person::of(&newcomers, 0, None, request.repeats))]
            }
            Audience::Everyone => {
                let all =
                    (0..self.users.len() as u32).map(|user| self.known(user, request)).collect::<Result<Vec<_>>>()?;
                all.into_iter().filter(|(_, person)| person.query.items.len() + person.also_seen.len() > 0).collect()
            }
            Audience::Newcomers(histories) => {
                newcomers = self.newcomers(histories, &finder, observer)?;
                histories
                    .iter()
                    .enumerate()
                    .map(|(row, history)| (history.person.as_str(), Person::of(&newcomers, row, None, request.repeats)))
                    .collect()
            }
        };
        let lister = self.lister();
        let mut strangers = 0;
        let mut unexplained = false;
        for batch in people.chunks((BATCH_ENTRIES / request.count.max(1)).max(1)) {
            let persons: Vec<Person> = batch.iter().map(|(_, person)| *person).collect();
            let lists = self
                .model
                .ask(observer, |model| Lister { model, ..lister }.lists(&persons, &standing, request.count))?;
            for ((name, person), list) in batch.iter().zip(lists) {
                strangers += usize::from(lister.is_stranger(person));
                let mut entries = self.entries(&list, self.task() == Task::Rating);
                unexplained |= request.explain
                    && !self.model.ask(observer, |model| self.explain(model, person.query, &list, &mut entries))?;
                take(name, entries)?;
            }
        }
        if strangers > 0 {
            observer.note(&format!(
                "{strangers} person(s) liked nothing that the model knows, and got the most popular items"
            ));
        }
        if unexplained {
            observer.note(&format!("{} cannot trace a score to a person's own items", self.model_name()));
        }
        Ok(strangers)
    }

    /// The items most like one, which is given by id or title.
    pub fn similar(&self, item: &str, request: &Request, observer: &dyn Observer) -> Result<Vec<Recommendation<'_>>> {
        let finder = self.finder();
        let index = finder.find(item)?;
        let standing = self.standing(request, &finder, observer)?;
        let label = self.items.label(index);
        ensure!(
            (index as usize) < self.model.items(),
            "`{label}` has no training ratings, so only a model of content can place it"
        );
        let lists = self.model.ask(observer, |model| self.neighbours(model, &[index], &standing, request.count))?;
        observer.note(&format!("like {label} (id {})", self.items.ids.name(index)));
        Ok(self.entries(&lists[0], false))
    }

    fn named_user(&self, id: &str) -> Result<u32> {
        let absence = || format!("there is no user `{id}` in this run; --history takes a new person's list");
        self.user_index(id.trim()).with_context(absence)
    }

    /// pandas writes a column of whole ids with gaps as `17850.0`.
    pub(super) fn user_index(&self, id: &str) -> Option<u32> {
        self.users.index(id).or_else(|| self.users.index(&format!("{}.0", id.parse::<u64>().ok().map(|_| id)?)))
    }

    fn known(&self, user: u32, request: &Request) -> Result<(&str, Person<'_>)> {
        Ok((self.users.name(user), Person::of(self.histories()?, user as usize, Some(user), request.repeats)))
    }

    pub(super) fn entries(&self, list: &List, are_ratings: bool) -> Vec<Recommendation<'_>> {
        let entry = |&(item, score): &(u32, f32)| Recommendation {
            item: self.items.ids.name(item),
            title: &self.items.details(item).title,
            score: if are_ratings { self.header.scale.clip(score) } else { score },
            because: Vec::new(),
        };
        list.iter().map(entry).collect()
    }

    /// False if the model cannot say.
    fn explain<'a>(
        &'a self,
        model: &dyn Model,
        query: Query,
        list: &List,
        entries: &mut [Recommendation<'a>],
    ) -> Result<bool> {
        let known = rank::within(query, model.items());
        let Query { items, ratings, .. } = known.query();
        let targets: Vec<u32> = list.iter().map(|&(item, _)| item).collect();
        let Some(contributions) = model.contributions(known.query(), &targets)? else {
            return Ok(false);
        };
        // A low rating can raise another item's score too, but it would read as a liking.
        let usual = (ratings.iter().map(|&rating| f64::from(rating)).sum::<f64>() / ratings.len() as f64) as f32;
        for (entry, shares) in entries.iter_mut().zip(contributions) {
            let strongest = rank::top(&shares, REASONS, |at| shares[at] > 0.0 && ratings[at] >= usual);
            entry.because = strongest.iter().map(|&(at, _)| self.items.label(items[at as usize])).collect();
        }
        Ok(true)
    }
}
