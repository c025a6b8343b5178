//! Everyone's events on a device, dealt into batches with the items to predict.

use super::{SasRec, encoder::Slots, packing::Packing};
use crate::{
    compute::{draws::Draws, random::Random},
    models::parts::prelude::*,
};
use rand::seq::SliceRandom;

/// A run of one person's events that is read as one history.
struct Piece {
    first_event: usize,
    length: usize,
    /// The person's last event, which is only ever predicted.
    last_event: usize,
}

/// Each of these but `slots` has the shape of its rows.
pub struct Batch {
    pub slots: Slots,
    pub items: Tensor,
    pub targets: Tensor,
    /// 0 in padding.
    pub weights: Tensor,
}

pub struct Lessons {
    /// Of every event, person after person, and last of the padding.
    items: Tensor,
    weights: Tensor,
    /// Whose each event is, if they are to be shuffled.
    owners: Option<Tensor>,
    /// Of shape [rows, width]: each slot's event, its position, and how many later events it may predict.
    events: Tensor,
    remaining: Tensor,
    choices: Tensor,
    rows_in_a_batch: usize,
}

impl Lessons {
    pub fn new(settings: &SasRec, data: &Training, random: &mut Random, device: Device) -> Self {
        let (starts, all) = data.timelines().parts();
        let mut pieces = Vec::new();
        for span in starts.windows(2).filter(|span| span[1] > span[0]) {
            let last_event = span[1] - 1;
            for end in (span[0] + 1..=last_event).rev().step_by(settings.context) {
                let length = (end - span[0]).min(settings.context);
                pieces.push(Piece { first_event: end - length, length, last_event });
            }
        }
        pieces.shuffle(random);
        let packing = Packing::new(pieces.iter().map(|piece| piece.length).collect());
        let in_rows = |slots: Vec<u32>| tensor::indices(&slots, device).view([-1, packing.width as i64]);
        let event = |piece: usize, at: usize| pieces[piece].first_event + at;
        let choices = |piece: usize, at| (pieces[piece].last_event - event(piece, at)).min(settings.horizon) as u32;
        let count = all.items.len();
        let owners = || (0..=count).map(|event| starts.partition_point(|&start| start <= event) as u32);
        Self {
            items: tensor::indices(&[all.items, &[data.items as u32]].concat(), device),
            weights: Tensor::from_slice(&Vec::from_iter((0..count).map(|at| all.weight(at)).chain([0.0]))).to(device),
            owners: (!settings.ordered).then(|| tensor::indices(&Vec::from_iter(owners()), device)),
            events: in_rows(packing.lay_out(count as u32, |piece, at| event(piece, at) as u32)),
            remaining: in_rows(packing.remaining()),
            choices: in_rows(packing.lay_out(0, choices)),
            rows_in_a_batch: settings.batch_size.div_ceil(packing.width),
        }
    }

    /// Begins an epoch, and gives the rows of each of its batches.
    pub fn deal(&mut self, draws: &mut Draws) -> Vec<Tensor> {
        if let Some(owners) = &self.owners {
            let order = (draws.uniform([1, owners.numel()]).view(-1) + owners).argsort_stable(true, 0, false);
            self.items = self.items.take(&order);
            self.weights = self.weights.take(&order);
        }
        draws.permutation(self.events.size()[0] as usize).split(self.rows_in_a_batch as i64, 0)
    }

    pub fn batch(&self, rows: &Tensor, draws: &mut Draws) -> Batch {
        let [events, remaining, choices] =
            [&self.events, &self.remaining, &self.choices].map(|all| all.index_select(0, rows));
        let later = (draws.uniform(tensor::shape(&events)) * choices).ceil().to_kind(Kind::Int64) + &events;
        Batch {
            slots: Slots::new(remaining),
            items: self.items.take(&events),
            targets: self.items.take(&later),
            weights: self.weights.take(&later),
        }
    }
}
