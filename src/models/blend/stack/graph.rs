//! The proposals and their features in tensors, on any device. A test holds the CPU's loops to them.

use super::candidates::{Proposal, Proposer, Ties};
use crate::{
    compute::tensor::row_totals,
    eval::rank::top_columns,
    models::{
        blend::members::standard_tensor,
        parts::{network::layers::Weight, prelude::*},
    },
};

/// Candidates' neighbours looked at in one go.
const NEIGHBOURS_AT_ONCE: usize = 1 << 23;

/// [`Ties`] on a device.
#[derive(Clone)]
pub struct TieTensors {
    /// Items by neighbours. A short row is padded with cosines of 0.
    neighbours: Weight,
    cosines: Weight,
    /// The root of each item's popularity over its neighbour's.
    ratios: Weight,
    rarity: Weight,
    /// Items by genres and its transpose, if there are any.
    genres: Option<[Bags; 2]>,
}

impl TieTensors {
    pub fn new(ties: &Ties, device: Device) -> Self {
        let items = ties.popularity.len();
        let width = (0..items).map(|item| ties.neighbours.span(item).len()).fold(2, usize::max);
        let row = |item: usize| {
            let entries = ties
                .neighbours
                .entries(item)
                .map(move |(other, cosine)| (other, [cosine, ties.ratio(item as u32, other)]));
            entries.chain(std::iter::repeat((0, [0.0, 1.0]))).take(width)
        };
        let (neighbours, pairs): (Vec<u32>, Vec<[f32; 2]>) = (0..items).flat_map(row).unzip();
        let pairs = Tensor::from_slice(pairs.as_flattened()).to(device).view([-1, width as i64, 2]);
        let rarity = Vec::from_iter((0..items as u32).map(|item| ties.rarity(item)));
        let genres = Sparse::from_rows(
            ties.genres.columns(),
            (0..items).map(|item| ties.genres.indices(item).iter().map(|&genre| (genre, 1.0))),
        );
        Self {
            neighbours: tensor::indices(&neighbours, device).view([-1, width as i64]).into(),
            cosines: pairs.select(2, 0).contiguous().into(),
            ratios: pairs.select(2, 1).contiguous().into(),
            rarity: Tensor::from_slice(&rarity).to(device).into(),
            genres: (genres.count() > 0).then(|| [Bags::new(&genres, device), Bags::new(&genres.transpose(), device)]),
        }
    }

    /// The features of [`Ties::describe`], from people's dense clicks and their lists of candidates.
    fn describe(&self, seen: &Tensor, lists: &Tensor) -> Tensor {
        let size = row_totals(seen).clamp_min(1.0);
        let usual_rarity = row_totals(&(seen * &*self.rarity)) / &size;
        let spread = (row_totals(&(seen * (&*self.rarity - &usual_rarity).square())) / &size).sqrt();
        let taste = match &self.genres {
            Some([by_item, by_genre]) => {
                let shared = by_item.times(&by_genre.times(&seen.tr())).tr().gather(1, lists, false);
                shared / &size / by_item.lengths().clamp_min(1.0).take(lists)
            }
            None => size.zeros_like(),
        };

        // People by candidates by neighbours.
        let around = |table: &Tensor| table.index_select(0, &lists.reshape(-1)).unflatten(0, lists.size());
        let cosines = around(&self.cosines);
        let ratios = around(&self.ratios);
        let is_seen = seen.gather(1, &around(&self.neighbours).flatten(1, 2), false).view_as(&cosines);
        let ties = &cosines * is_seen;
        let (best_two, _) = ties.topk(2, 2, true, true);
        let weight = |cosines: &Tensor| cosines.pow_tensor_scalar(4).sum_dim_intlist(2, false, Kind::Float);
        let features = [
            seen.gather(1, lists, false),
            size.log(),
            usual_rarity,
            spread,
            self.rarity.take(lists),
            best_two.select(2, 0),
            best_two.select(2, 1),
            weight(&ties) / (weight(&cosines) + 1e-9),
            (&ties * &ratios).amax(2, false),
            (&ties / &ratios).amax(2, false),
            ((&cosines - &ties) / &ratios).amax(2, false),
            taste,
        ];
        Tensor::stack(&features.map(|feature| feature.expand_as(lists)), 2)
    }
}

/// Proposes the best unseen items by the members' mean standard score, which it also returns.
pub fn propose(proposer: &Proposer, batch: &QueryBatch) -> Result<(Proposal, Tensor)> {
    let queries = &super::candidates::as_newcomers(batch.queries);
    let batch = &QueryBatch { queries, clicks: batch.clicks.clone(), users: batch.users.full_like(-1) };
    let seen = batch.clicks.dense();
    let scores = proposer.members.iter().map(|member| standard_tensor(&**member, batch, &seen));
    let scores = scores.collect::<Result<Vec<_>>>()?;
    let blend =
        (scores.iter().sum::<Tensor>() / scores.len() as f64).masked_fill(&seen.gt(0.0), f64::from(Proposer::SEEN));
    let lists = top_columns(&blend, proposer.candidates);

    let ties = proposer.tie_tensors();
    let candidates = proposer.candidates as i64;
    let people =
        (memory::piece(seen.device(), NEIGHBOURS_AT_ONCE) as i64 / (candidates * ties.cosines.size()[1])).max(1);
    let parts = seen.split(people, 0).into_iter().zip(lists.split(people, 0));
    let described = Tensor::cat(&Vec::from_iter(parts.map(|(seen, lists)| ties.describe(&seen, &lists))), 0);
    let mut standings = vec![Tensor::arange(candidates, (Kind::Float, seen.device())).log1p().expand_as(&lists)];
    for scores in scores.iter().map(|scores| scores.gather(1, &lists, false)) {
        standings.extend([scores.asinh(), &scores / scores.amax(1, true).clamp_min(1.0)]);
    }
    let features = Tensor::cat(&[described, Tensor::stack(&standings, 2)], 2);
    Ok((Proposal { items: lists, features }, blend))
}
