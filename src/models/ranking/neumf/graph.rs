//! Drawing clicks and their negatives in tensors, on any device.

use super::*;
use crate::compute::draws::Draws;

/// Finds a row's nth clicked or nth unclicked item, so that no draw is ever rejected.
pub struct Graph {
    starts: Tensor,
    lengths: Tensor,
    user_of: Tensor,
    /// Sorted within each row.
    item_of: Tensor,
    /// For each click, its row's first cell plus the number of unclicked items before it. These are sorted.
    gaps: Tensor,
    items: i64,
    negatives: usize,
    draws: Draws,
}

impl Graph {
    pub fn new(clicks: &Bags, negatives: usize, random: &mut Random) -> Self {
        let items = clicks.shape()[1] as i64;
        let starts = clicks.starts();
        let user_of = clicks.row_indices();
        let (cells, _) = clicks.cells().sort(0, false);
        let entries = Tensor::arange(cells.size()[0], (Kind::Int64, clicks.device()));
        let gaps = &cells - (entries - starts.index_select(0, &user_of));
        // A last row with no clicks draws the spare entry.
        let item_of = cells.remainder(items).constant_pad_nd([0, 1]);
        let draws = Draws::new(random, clicks.device());
        Self { starts, lengths: clicks.lengths(), user_of, item_of, gaps, items, negatives, draws }
    }

    /// For a column of users, the unclicked items that lie these shares of the way through theirs.
    fn unclicked(&self, users: &Tensor, shares: &Tensor) -> Tensor {
        let nth = (shares * (self.items - self.lengths.take(users))).to_kind(Kind::Int64);
        let clicks_before = (users * self.items + &nth).bucketize(&self.gaps, false, true) - self.starts.take(users);
        // Someone who clicked everything gets the last item.
        (nth + clicks_before).clamp_max(self.items - 1)
    }
}

impl Sampler for Graph {
    fn batches(&mut self, size: usize) -> Box<dyn Iterator<Item = [Tensor; 2]> + '_> {
        let batches = self.draws.permutation(self.user_of.numel()).split(size as i64, 0);
        Box::new(batches.into_iter().map(|rows| {
            let users = self.user_of.index_select(0, &rows);
            let shares = self.draws.uniform([rows.numel(), self.negatives]);
            let negatives = self.unclicked(&users.unsqueeze(1), &shares);
            [users, Tensor::cat(&[self.item_of.index_select(0, &rows).unsqueeze(1), negatives], 1)]
        }))
    }

    fn for_each_user(&mut self, clicks: usize) -> Tensor {
        let users = Tensor::arange(self.starts.size()[0], (Kind::Int64, self.starts.device())).unsqueeze(1);
        let nth = (self.draws.uniform([1, clicks]) * self.lengths.unsqueeze(1)).to_kind(Kind::Int64);
        let clicked = self.item_of.take(&(self.starts.unsqueeze(1) + nth));
        let shares = self.draws.uniform([1, clicks * self.negatives]);
        Tensor::cat(&[clicked.view([-1, 1]), self.unclicked(&users, &shares).view([-1, self.negatives as i64])], 1)
    }
}
