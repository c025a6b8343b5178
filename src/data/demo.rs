//! Synthetic ratings with planted tastes, for trying tchrec without a download.

use super::{catalogue::Details, dataset::Dataset, rows::Rows};
use crate::compute::random::{gaussian, gaussians, stream};
use rand::RngExt;

const USERS: usize = 1200;
const ITEMS: usize = 300;
/// Each taste dimension has a genre at either end.
const GENRES: [[&str; 2]; 3] = [["Action", "Romance"], ["Comedy", "Drama"], ["Fantasy", "Mystery"]];

pub fn generate() -> Dataset {
    let random = &mut stream(2016, 0);
    let mut data = Dataset { name: "demo (synthetic)".into(), has_ratings: true, ..Dataset::default() };
    data.notes.push("demo: synthetic ratings; figures on them say nothing about real data".into());
    data.items.learn_subject("");
    let traits: Vec<Vec<f32>> = (0..ITEMS).map(|_| gaussians(random, GENRES.len(), 1.0)).collect();
    let quality = gaussians(random, ITEMS, 0.6);
    for (item, traits) in traits.iter().enumerate() {
        let marked = traits.iter().zip(GENRES).filter(|(value, _)| value.abs() > 0.4);
        let genres = marked.map(|(&value, ends)| ends[usize::from(value < 0.0)].to_owned()).collect();
        let kind = if item % 10 == 9 { "Movie" } else { "TV" }.into();
        data.items.describe(
            &(item + 1).to_string(),
            Details { title: format!("Synthetic show {}", item + 1), genres, kind, ..Details::default() },
        );
    }
    let mut users = Vec::new();
    let mut items = Vec::new();
    let mut ratings = Vec::new();
    for user in 0..USERS {
        let index = data.users.intern(&(user + 1).to_string());
        let taste = gaussians(random, GENRES.len(), 0.5);
        let generosity = 0.7 * gaussian(random);
        let activity = 0.5 * gaussian(random);
        for (item, traits) in traits.iter().enumerate() {
            let affinity: f32 = taste.iter().zip(traits).map(|(taste, value)| taste * value).sum();
            let odds = (activity + 1.2 * affinity).exp() * 14.0 / (item as f32 + 12.0);
            if random.random::<f32>() < odds / (1.0 + odds) {
                users.push(index);
                items.push(item as u32);
                ratings.push(
                    (6.9 + generosity + quality[item] + affinity + 0.8 * gaussian(random)).round().clamp(1.0, 10.0),
                );
            }
        }
    }
    Dataset { rows: Rows::new(users, items, ratings, None), ..data }
}
