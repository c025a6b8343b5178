//! The one way to a person's list. Evaluation and `recommend` both take it, so a figure describes what people get.

use super::{Crowd, List, Person, Standing, complete, screen::Screen, top_lists, top_unseen, with_known};
use crate::{
    compute::{cached::Cached, pool::Pool, table::Table, tally::Tally},
    data::training::Task,
    model::Model,
};
use anyhow::Result;
use rayon::prelude::*;

/// Fewer numbers than this in the items' vectors are soon read whole.
const WORTH_SCREENING: usize = 1 << 17;

/// What is too costly to make for a single list.
#[derive(Default)]
pub struct Kept {
    screen: Cached<Screen>,
    tallies: Pool<Tally>,
}

pub struct Lister<'a> {
    pub model: &'a dyn Model,
    pub task: Task,
    /// The training rows of each item that has any.
    pub support: &'a [u32],
    /// By whoever asks this model about one person at a time.
    pub kept: Option<&'a Kept>,
}

impl Lister<'_> {
    /// Each person's best `length` unseen items.
    pub fn lists(&self, people: &[Person], standing: &[Standing], length: usize) -> Result<Vec<List>> {
        self.lists_again(&mut None, people, standing, length)
    }

    /// The same for people who are asked about again and again. On a GPU, `crowd` keeps their histories there.
    pub fn lists_again(
        &self,
        crowd: &mut Option<Crowd>,
        people: &[Person],
        standing: &[Standing],
        length: usize,
    ) -> Result<Vec<List>> {
        let is_stranger: Vec<bool> = people.iter().map(|person| self.is_stranger(person)).collect();
        let with_role = |wanted: bool| {
            Vec::from_iter((0..people.len()).filter(|&at| is_stranger[at] == wanted).map(|at| people[at]))
        };
        let known = with_role(false);
        let personal = if self.model.device().is_cuda() {
            crowd
                .get_or_insert_with(|| Crowd::new(self.model, &known))
                .top_lists(self.model, &known, standing, length)?
        } else if let ([person], Some(kept)) = (&known[..], self.kept) {
            self.one_list(person, kept, standing, length)?
        } else {
            top_lists(self.model, &Pool::default(), &known, standing, length)?
        };
        let mut personal = personal.into_iter();
        let most_popular = |person: &Person| self.most_popular(person, standing, length);
        let mut popular = with_role(true).par_iter().map(most_popular).collect::<Vec<_>>().into_iter();
        Ok(is_stranger
            .iter()
            .filter_map(|&is_stranger| if is_stranger { popular.next() } else { personal.next() })
            .collect())
    }

    fn one_list(
        &self,
        person: &Person,
        Kept { screen, tallies }: &Kept,
        standing: &[Standing],
        length: usize,
    ) -> Result<Vec<List>> {
        let model = self.model;
        let people = std::slice::from_ref(person);
        let products = with_known(model, &[person.query], |queries| model.products(queries))?;
        let is_large = |items: &Table| items.rows() * items.columns() >= WORTH_SCREENING;
        let Some(products) = products.filter(|products| length > 0 && is_large(products.items)) else {
            return top_lists(model, tallies, people, standing, length);
        };
        let standing = &standing[..standing.len().min(model.items())];
        let length = length.min(model.items());
        let list = screen.get_or_make(|| Screen::new(products.items)).top_list(&products, person, standing, length);
        complete(vec![list], model, people, standing, length)
    }

    pub fn most_popular(&self, person: &Person, standing: &[Standing], length: usize) -> List {
        top_unseen(&mut self.popularity(), person, standing, length)
    }

    /// Whether a ranking model knows nothing that the person liked. They then get the most popular items.
    pub fn is_stranger(&self, person: &Person) -> bool {
        let items = self.model.items();
        self.task == Task::Ranking && person.query.items.iter().all(|&item| item as usize >= items)
    }

    pub fn popularity(&self) -> Vec<f32> {
        self.support.iter().map(|&rows| rows as f32).collect()
    }
}
