//! One person at a time, who may be known, bring a history, both or neither.

use super::{Audience, Histories, Recommendation, Recommender, Request};
use crate::{
    compute::sparse::Sparse,
    data::events::{Events, Timelines},
    eval::rank::Person,
    io::lists::History,
    model::Query,
    train::Observer,
};
use anyhow::Result;
use std::collections::{BTreeMap, BTreeSet};

/// One visitor's list.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Answer<'a> {
    /// Best first.
    pub list: Vec<Recommendation<'a>>,
    /// Whether nothing was known of their taste, so that these are the most popular items.
    pub is_popular: bool,
}

impl Recommender {
    /// [`Recommender::recommend`] for an application's visitor. Here an unknown user, or a history without a known
    /// item, is no error: `observer` hears of it, and the list rests on what is left.
    pub fn for_visitor(
        &self,
        user: Option<&str>,
        history: &History,
        request: &Request,
        observer: &dyn Observer,
    ) -> Result<Answer<'_>> {
        let known = user.filter(|id| self.user_index(id.trim()).is_some());
        if let Some(id) = user.filter(|_| known.is_none()) {
            observer.note(&format!("there is no user `{id}` in this run"));
        }
        let histories = std::slice::from_ref(history);
        let mut matches = history.entries.iter().zip(self.candidates(history, &self.finder()));
        let has_items = matches.any(|(entry, items)| entry.status.is_seen() && items.len() == 1);
        if !has_items && !history.entries.is_empty() {
            observer.note(&format!("none of the {} listed item(s) is one item of this run", history.entries.len()));
        }
        let audience = match (known, has_items) {
            (Some(id), true) => Audience::Returning(id, history),
            (Some(id), false) => Audience::User(id),
            (None, true) => Audience::Newcomers(histories),
            (None, false) => return self.popular(request, observer),
        };
        let mut list = Vec::new();
        let strangers = self.list_for(audience, request, observer, |_, found| {
            list = found;
            Ok(())
        })?;
        Ok(Answer { list, is_popular: strangers > 0 })
    }

    fn popular(&self, request: &Request, observer: &dyn Observer) -> Result<Answer<'_>> {
        let standing = self.standing(request, &self.finder(), observer)?;
        let nobody = Person { query: Query::new(None, &[], &[]), also_seen: &[] };
        let list = self.lister().most_popular(&nobody, &standing, request.count);
        observer.note("nothing is known of this person, so these are the most popular items");
        Ok(Answer { list: self.entries(&list, false), is_popular: true })
    }

    /// A known user's history, followed by the one in `added`, which stands where they differ.
    pub(super) fn continued(&self, user: u32, added: &Histories) -> Result<Histories> {
        let stored = self.histories()?;
        let row = user as usize;
        let mut evidence = BTreeMap::from_iter(stored.evidence.entries(row));
        for item in added.also_seen.indices(0) {
            evidence.remove(item);
        }
        evidence.extend(added.evidence.entries(0));
        let seen = BTreeSet::from_iter(stored.also_seen.indices(row).iter().chain(added.also_seen.indices(0)));
        let also_seen = seen.into_iter().filter(|item| !evidence.contains_key(item)).map(|&item| (item, 0.0));

        let parts = [stored.events(row), added.events(0)];
        let now = *self.last_day.get_or_make(|| stored.timelines.as_ref()?.last_day());
        let mut events = Vec::new();
        for part in parts {
            let event = |at: usize| (part.items[at], part.days.get(at).copied().or(now), part.weight(at));
            events.extend((0..part.items.len()).map(event).filter(|(item, ..)| evidence.contains_key(item)));
        }
        if now.is_some() {
            events.sort_by(|a, b| a.1.unwrap_or(0.0).total_cmp(&b.1.unwrap_or(0.0)));
        }
        let has_weights = parts.iter().any(|part| !part.weights.is_empty());
        let all = Events {
            items: &Vec::from_iter(events.iter().map(|event| event.0)),
            days: &Vec::from_iter(events.iter().filter_map(|event| now.and(event.1))),
            weights: &Vec::from_iter(events.iter().filter(|_| has_weights).map(|event| event.2)),
        };
        let items = self.items.ids.len();
        Ok(Histories {
            timelines: Some(Timelines::from_parts(vec![0, events.len()], all, items)?),
            also_seen: Sparse::from_rows(items, [also_seen]),
            evidence: Sparse::from_rows(items, [evidence]),
        })
    }
}
