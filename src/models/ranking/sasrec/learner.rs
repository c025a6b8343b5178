//! The loss, and the steps down it.

use super::{
    SasRec,
    encoder::{DEVIATION, Encoder},
    lessons::{Batch, Lessons},
    negatives::{Negatives, Sample},
};
use crate::{
    compute::{
        adam::{Adam, Gradient},
        draws::Draws,
        random::Random,
    },
    models::parts::{network::annealed, prelude::*},
};
use rand::RngExt;

/// Cuts its masks from one long pattern, since drawing each afresh would cost as much as the layer that it follows.
struct Dropout {
    share: f64,
    pattern: Tensor,
    draws: Draws,
    random: Random,
}

impl Dropout {
    fn apply(&mut self, values: Tensor) -> Tensor {
        const LEAST_OFFSETS: usize = 1 << 16;
        let count = values.numel();
        if self.pattern.numel() < count + LEAST_OFFSETS {
            let kept = self.draws.uniform([1, 2 * count + LEAST_OFFSETS]).view(-1).ge(self.share);
            self.pattern = kept.to_kind(Kind::Float) / (1.0 - self.share);
        }
        let offset = self.random.random_range(0..self.pattern.numel() - count);
        self.pattern.narrow(0, offset as i64, count as i64).view_as(&values) * values
    }
}

/// An item's vector is its own plus a share of each of its genres'.
struct ItemVectors {
    own: Tensor,
    of_genres: Tensor,
    /// Items by genres, and its transpose.
    shares: [Bags; 2],
}

impl ItemVectors {
    fn new(settings: &SasRec, data: &Training, random: &mut Random, device: Device) -> Self {
        let shares_of = |item: usize| {
            let genres = if settings.genres && item < data.items { data.genres.indices(item) } else { &[] };
            genres.iter().map(|&genre| (genre, (genres.len() as f32).powf(-0.5)))
        };
        // One more row is the padding's.
        let shares = Sparse::from_rows(data.genres.columns().max(1), (0..=data.items).map(shares_of));
        let mut start = |rows| random::gaussian_tensor(random, [rows, settings.factors], DEVIATION, device);
        Self {
            own: start(shares.rows()),
            of_genres: start(shares.columns()),
            shares: [Bags::new(&shares, device), Bags::new(&shares.transpose(), device)],
        }
    }

    fn sums(&self) -> Tensor {
        let mut sums = self.shares[0].times(&self.of_genres);
        sums += &self.own;
        sums
    }
}

pub struct Descent<'a> {
    settings: SasRec,
    vectors: ItemVectors,
    layers: Weights,
    encoder: Encoder,
    adam: Adam,
    lessons: Lessons,
    negatives: Negatives,
    dropout: Dropout,
    draws: Draws,
    deadline: Deadline<'a>,
}

impl<'a> Descent<'a> {
    pub fn new(settings: SasRec, trainer: &Trainer<'a>) -> Result<Self> {
        let Trainer { data, device, deadline, .. } = *trainer;
        let mut random = trainer.random();
        let vectors = ItemVectors::new(&settings, data, &mut random, device);
        let layers = Encoder::start(&settings, &mut random).trainable(device);
        let parameters = [&vectors.own, &vectors.of_genres].into_iter().chain(layers.iter().map(|(_, layer)| layer));
        Ok(Self {
            adam: Adam::new(parameters.map(|parameter| (parameter, settings.regularization))),
            encoder: Encoder::load(&layers, &settings)?,
            lessons: Lessons::new(&settings, data, &mut random, device),
            negatives: Negatives::new(data, settings.negatives, device),
            draws: Draws::new(&mut random, device),
            dropout: Dropout {
                share: settings.dropout,
                pattern: Tensor::empty([0], (Kind::Float, device)),
                draws: Draws::new(&mut random, device),
                random,
            },
            settings,
            vectors,
            layers,
            deadline,
        })
    }

    /// Takes one step, and returns its mean loss.
    fn step(&mut self, batch: &Batch, rate: f64) -> Result<Tensor> {
        let sample = self.negatives.draw(&mut self.draws);
        let table = self.vectors.sums().set_requires_grad(true);
        let wanted = [&batch.items, &batch.targets, &sample.items].map(|items| items.view(-1));
        let counts = wanted.each_ref().map(|items| items.numel() as i64);
        let vectors = table.index_select(0, &Tensor::cat(&wanted, 0)).split_with_sizes(counts, 0);
        let states = self.encoder.forward(&vectors[0], &batch.slots, &mut |values| self.dropout.apply(values));
        let scored = [&states, &vectors[1], &vectors[2]].map(|vectors| self.settings.as_scored(vectors));
        let loss = loss(&scored, batch, &sample, self.settings.repeats);

        let variables = Vec::from_iter([&table].into_iter().chain(self.layers.iter().map(|(_, layer)| layer)));
        let mut gradients = Tensor::f_run_backward(&[&loss], &variables, false, false)?;
        gradients.insert(1, self.vectors.shares[1].times(&gradients[0]));
        self.adam.step(gradients.into_iter().map(Gradient::from), rate);
        Ok(loss.detach())
    }
}

/// The weighted mean cross-entropy of each slot's target among the sample.
/// Without `repeats` the person's items so far are left out of it, as they are of a list.
pub(super) fn loss([states, targets, drawn]: &[Tensor; 3], batch: &Batch, sample: &Sample, repeats: bool) -> Tensor {
    let mut barred = sample.columns.take(&batch.targets).unsqueeze(2).constant_pad_nd([0, 1]);
    let mut weights = batch.weights.shallow_clone();
    if !repeats {
        let hidden = &batch.slots.hidden;
        let had = sample.columns.take(&batch.items).unsqueeze(1).expand_as(hidden).masked_fill(hidden, 0);
        barred = Tensor::cat(&[barred, had], 2);
        let is_repeat = batch.targets.unsqueeze(2).eq_tensor(&batch.items.unsqueeze(1)).masked_fill(hidden, 0);
        weights = weights.masked_fill(&is_repeat.any_dim(2, false), 0.0);
    }
    let others = sample.corrections.addmm(states, &drawn.tr());
    // Autograd need not know: these cells get no share of the softmax, and so no gradient.
    drop(others.detach().scatter_value_(1, &barred.flatten(0, 1), f64::NEG_INFINITY));
    let logits = Tensor::cat(&[tensor::row_totals(&(states * targets)), others], 1);
    let log_chances = logits.log_softmax(1, Kind::Float).select(1, 0);
    -tensor::total(&(log_chances * weights.view(-1))) / tensor::total(&weights).clamp_min(1e-6)
}

impl Learner for Descent<'_> {
    fn launch(&mut self, epoch: usize) -> Result<Tensor> {
        let batches = self.lessons.deal(&mut self.draws);
        let steps = self.settings.epochs * batches.len();
        let mut losses = Vec::new();
        for (step, rows) in ((epoch - 1) * batches.len() + 1..).zip(&batches) {
            let batch = self.lessons.batch(rows, &mut self.draws);
            losses.push(self.step(&batch, annealed(self.settings.learning_rate, step, steps))?);
            if self.deadline.is_due() {
                break;
            }
        }
        Ok(Tensor::stack(&losses, 0).mean(Kind::Float))
    }

    fn epoch(&mut self, epoch: usize) -> Result<f64> {
        Ok(tensor::scalar(&self.launch(epoch)?))
    }

    fn weights(&self) -> Weights {
        self.layers.snapshot().with("item_vectors", self.vectors.sums())
    }
}
