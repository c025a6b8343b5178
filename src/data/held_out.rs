//! Held-out rows in the form that their metrics need.

use super::{
    histories::Histories,
    parts::Part,
    rows::{Rows, counts},
    scale::Scale,
};
use crate::compute::sparse::Sparse;
use serde::{Deserialize, Serialize};

pub enum HeldOut {
    Ratings { rows: Rows, scale: Scale, clip: bool },
    Lists(Box<Lists>),
}

/// People with items to find.
pub struct Lists {
    pub users: Vec<u32>,
    /// A row for each of `users`.
    pub hidden: Sparse,
    /// A row for every user.
    pub histories: Histories,
    /// Each training item's rows, by which someone with no history is served.
    pub support: Vec<u32>,
    /// Whether people's own items are on offer.
    pub repeats: bool,
    /// If new items are to be found: whether each item is one of this part's, which alone are ranked.
    pub new_items: Option<Vec<bool>>,
}

/// Which items are to be found.
#[derive(Clone, Copy, PartialEq)]
pub enum Offer {
    /// Those of the training rows that a person does not have.
    Unseen,
    /// Their own too.
    WithRepeats,
    /// Items that have no training row.
    New,
}

impl Offer {
    pub fn known(repeats: bool) -> Self {
        if repeats { Self::WithRepeats } else { Self::Unseen }
    }
}

/// What a held-out part had that could not be scored.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct LeftOut {
    /// Rows whose user already had their item.
    pub repeats: usize,
    /// Clicks on items that had none in training.
    pub unseen_items: usize,
    /// Users with nothing else to find.
    pub users: usize,
}

impl LeftOut {
    pub(crate) fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// A clause for a summary, or nothing.
    pub(crate) fn describe(self) -> String {
        let counts = [
            (self.unseen_items, "row(s) with an item unseen in training"),
            (self.repeats, "row(s) that repeat what their user already had"),
            (self.users, "user(s) with nothing else to find"),
        ];
        let clauses = counts.iter().filter(|(count, _)| *count > 0).map(|(count, what)| format!("{count} {what}"));
        let listed = Vec::from_iter(clauses).join(", ");
        if listed.is_empty() { listed } else { format!(" (left out: {listed})") }
    }
}

impl Lists {
    /// `evidence` and `also_seen` are what is known by the time of `part`. All rows lie within `shape`.
    pub fn new(
        part: &Part,
        evidence: &[&Rows],
        also_seen: &[&Rows],
        shape: [usize; 2],
        support: &[u32],
        offer: Offer,
    ) -> (Self, LeftOut) {
        let repeats = offer == Offer::WithRepeats;
        let rows = part.wanted(repeats);
        let new_items =
            (offer == Offer::New).then(|| Vec::from_iter(counts(rows.items(), 0).into_iter().map(|rows| rows > 0)));
        let findable = new_items.as_ref().map_or(support.len(), Vec::len);
        let is_held_out = Vec::from_iter(counts(rows.users(), shape[0]).into_iter().map(|rows| rows > 0));
        let histories = Histories::new(evidence, also_seen, shape, Some(&is_held_out));
        let all_hidden = rows.by_user(shape);
        let mut left_out = LeftOut { repeats: if repeats { 0 } else { part.repeats }, ..LeftOut::default() };
        let mut users = Vec::new();
        let mut hidden = Sparse::new(findable);
        let mut last_holder = vec![usize::MAX; shape[1]];
        for user in (0..shape[0]).filter(|&user| is_held_out[user]) {
            histories.barred(user, repeats).for_each(|&item| last_holder[item as usize] = user);
            let mut wanted = Vec::new();
            for &item in all_hidden.indices(user) {
                match item as usize {
                    item if last_holder[item] == user => left_out.repeats += 1,
                    item if item >= findable => left_out.unseen_items += 1,
                    _ => wanted.push((item, 1.0)),
                }
            }
            if wanted.is_empty() {
                left_out.users += 1;
            } else {
                users.push(user as u32);
                hidden.push_row(wanted);
            }
        }
        let mut support = support.to_vec();
        support.resize(findable, 0);
        (Self { users, hidden, histories, support, repeats, new_items }, left_out)
    }

    /// Whether an item is one of those that are ranked, of a model with so many `items`.
    pub fn ranks(&self, item: usize, items: usize) -> bool {
        self.new_items.as_ref().map_or(item < items, |is_ranked| is_ranked.get(item) == Some(&true))
    }

    /// How many of the users have no click on a training item to show.
    pub fn strangers(&self) -> usize {
        let is_known = |item: &u32| (*item as usize) < self.support.len();
        self.users.iter().filter(|&&user| !self.histories.evidence.indices(user as usize).iter().any(is_known)).count()
    }
}

impl HeldOut {
    pub fn is_empty(&self) -> bool {
        match self {
            Self::Ratings { rows, .. } => rows.is_empty(),
            Self::Lists(lists) => lists.users.is_empty(),
        }
    }

    /// Its size, for a summary. `trained` is how many users and items the model knows.
    pub fn describe(&self, trained: [usize; 2]) -> String {
        match self {
            _ if self.is_empty() => "none".into(),
            Self::Lists(lists) if let Some(is_ranked) = &lists.new_items => {
                let ranked = is_ranked.iter().filter(|&&is_ranked| is_ranked).count();
                format!("{} users, who are offered only its {ranked} new items", lists.users.len())
            }
            Self::Lists(lists) => match lists.strangers() {
                0 => format!("{} users", lists.users.len()),
                strangers => {
                    format!("{} users ({strangers} with no history, who get popular items)", lists.users.len())
                }
            },
            Self::Ratings { rows, .. } => {
                let is_new =
                    |&(&user, &item): &(&u32, &u32)| user as usize >= trained[0] || item as usize >= trained[1];
                let unseen = rows.users().iter().zip(rows.items()).filter(is_new).count();
                format!("{} rows ({unseen} with an unseen user or item)", rows.len())
            }
        }
    }
}
