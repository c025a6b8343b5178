//! Lists for imagined people, so that a report can be shared without anyone's history.

use crate::{
    compute::guard,
    data::training::Task,
    eval::metrics::personalization,
    io::lists::History,
    recommender::Recommender,
    report::{Cell, Grid},
};
use anyhow::Result;

const PEOPLE: usize = 5;
const LIST_LENGTH: usize = 5;
/// Tastes are made of this many of the best-known items, and each one's favourite is in the first quarter.
const FAMILIAR: usize = 200;
/// How many items someone likes, and dislikes: one title says too little to most models.
const OPINIONS: usize = 10;
/// At this personalization, two people share half of their lists.
const APART: f64 = 0.5;

/// What one model offers people of different tastes.
pub struct Samples {
    pub grid: Grid<'static>,
    pub personalization: f64,
}

impl Samples {
    pub fn of(recommender: &Recommender) -> Result<Self> {
        let items = recommender.items();
        let mut rows = Vec::new();
        let mut lists = Vec::new();
        for taste in tastes(recommender)? {
            let offered = recommender.for_history(&taste.history(recommender), LIST_LENGTH)?;
            let list: Vec<u32> = offered.iter().filter_map(|entry| items.ids().index(entry.item)).collect();
            let titles: Vec<&str> = list.iter().map(|&item| items.label(item)).collect();
            rows.push([taste.describe(recommender), titles.join(" · ")].map(Cell::from));
            lists.push(list);
        }
        let grid = Grid::new(&["someone who likes", "is offered"], rows);
        Ok(Self { grid, personalization: personalization(&lists, items.ids().len()) })
    }

    pub fn tell_people_apart(&self) -> bool {
        self.personalization >= APART
    }
}

/// A favourite item, with the familiar items that are most and least like it.
struct Taste {
    favourite: u32,
    liked: Vec<u32>,
    disliked: Vec<u32>,
}

impl Taste {
    fn new(favourite: u32, familiar: &[u32], similarity: Option<&[f32]>) -> Self {
        let Some(similarity) = similarity else { return Self { favourite, liked: Vec::new(), disliked: Vec::new() } };
        let mut others: Vec<u32> = familiar.iter().copied().filter(|&item| item != favourite).collect();
        others.sort_by(|&a, &b| similarity[b as usize].total_cmp(&similarity[a as usize]));
        // A small catalogue must have something left to offer.
        let count = OPINIONS.min(others.len() / 8);
        Self { favourite, liked: others[..count].into(), disliked: others[others.len() - count..].into() }
    }

    fn history(&self, recommender: &Recommender) -> History {
        let id = |&item: &u32| recommender.items().ids().name(item);
        let liked = self.liked.iter().chain([&self.favourite]).map(id);
        if recommender.task() == Task::Ranking {
            return History::liked(liked);
        }
        let scale = recommender.scale();
        let disliked = self.disliked.iter().map(|item| (id(item), scale.low));
        History::rated(liked.map(|item| (item, scale.high)).chain(disliked)).on_scale(scale.low, scale.high)
    }

    fn describe(&self, recommender: &Recommender) -> String {
        let favourite = recommender.items().label(self.favourite);
        match self.liked.len() {
            0 => favourite.into(),
            count => format!("{favourite}, and {count} like it"),
        }
    }
}

/// Each favourite is the well-known item that is least like the earlier ones.
fn tastes(recommender: &Recommender) -> Result<Vec<Taste>> {
    let familiar = recommender.best_known(FAMILIAR);
    // Each candidate, with its greatest similarity to a favourite so far.
    let mut candidates: Vec<(u32, f32)> = familiar.iter().take(FAMILIAR / 4).map(|&item| (item, f32::MIN)).collect();
    let mut tastes = Vec::new();
    while tastes.len() < PEOPLE
        && let Some(&(favourite, _)) = candidates.iter().min_by(|a, b| a.1.total_cmp(&b.1))
    {
        candidates.retain(|&(item, _)| item != favourite);
        let similarity = guard::catch(|| recommender.model.similarity(favourite))?;
        if let Some(similarity) = &similarity {
            candidates.iter_mut().for_each(|(item, nearest)| *nearest = nearest.max(similarity[*item as usize]));
        }
        tastes.push(Taste::new(favourite, &familiar, similarity.as_deref()));
    }
    Ok(tastes)
}
