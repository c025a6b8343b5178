//! The same steps by hand, for the CPU.
//!
//! Each half-epoch first turns the factors so that the fixed side's Gram matrix is diagonal. The term over
//! all pairs and the preconditioner then cost nothing, and each vector is solved while its clicks are in cache.

use super::{Alternation, CLICKED_EXCESS, DIVERGED, FOLD_IN_STEPS, Ials, LEAST_PROGRESS, LEAST_RIDGE};
use crate::{
    compute::{cached::Cached, product::multiply, simd::*},
    models::parts::{
        prelude::*,
        projection::{FoldIn, weights_of},
    },
};
use anyhow::anyhow;

/// The eigenvectors (as columns) and eigenvalues of a side's Gram matrix.
struct Axes {
    vectors: faer::Mat<f32>,
    values: Table,
}

impl Axes {
    fn of(side: &Table) -> Result<Self> {
        let eigen = side.gram().view().self_adjoint_eigen(faer::Side::Lower).map_err(|_| anyhow!(DIVERGED))?;
        let mut values = Table::zeros(1, side.columns());
        values
            .values_mut(0)
            .iter_mut()
            .zip(eigen.S().column_vector().iter())
            .for_each(|(out, value)| *out = value.max(0.0));
        Ok(Self { vectors: eigen.U().to_owned(), values })
    }
}

/// `table = table × rotation`, a block of rows at a time.
fn turn(table: &mut Table, rotation: faer::MatRef<f32>) {
    const BLOCK: usize = 2048;
    let mut turned = Table::zeros(BLOCK.min(table.rows()), table.columns());
    let rows = table.rows();
    let width = table.width();
    for first in (0..rows).step_by(BLOCK) {
        let count = BLOCK.min(rows - first);
        multiply(turned.view_mut().subrows_mut(0, count), table.view().subrows(first, count), rotation);
        table.lanes_mut()[first * width..][..count * width].copy_from_slice(&turned.lanes()[..count * width]);
    }
}

/// One vector's rows of the fixed side, and their strengths.
type Clicks<'a> = (&'a [u32], &'a [f32]);

/// One side's least-squares problems, with the fixed side on its own axes.
struct Problems<'a> {
    settings: &'a Ials,
    fixed: &'a Table,
    eigenvalues: &'a [Lane],
    steps: usize,
}

impl Problems<'_> {
    /// Improves every vector, and returns the loss that they had before.
    fn improve_all(&self, vectors: &mut Table, clicks: &Sparse) -> f64 {
        let columns = vectors.columns();
        let improve = |scratch: &mut Table, (row, vector)| {
            f64::from(
                vectorised!(simd => self.improve(simd, vector, (clicks.indices(row), clicks.values(row)), scratch)),
            )
        };
        vectors
            .par_rows_mut()
            .enumerate()
            .with_max_len(64)
            .map_init(|| Table::zeros(5, columns), improve)
            .collect::<Vec<_>>()
            .iter()
            .sum()
    }

    /// `out += Σ strength × weight(product) × row`, over the clicked rows and their products with `vector`.
    /// Returns the sum of the squared weights, each times its strength.
    #[inline(always)]
    fn sweep<S: Simd>(
        &self,
        simd: S,
        vector: &[Lane],
        (clicks, strengths): Clicks,
        [slope, intercept]: [f32; 2],
        mut out: Option<&mut [Lane]>,
    ) -> f32 {
        let mut squares = 0.0;
        // Few enough rows at a time that the second use finds them in cache.
        for (clicks, strengths) in clicks.chunks(WIDTH).zip(strengths.chunks(WIDTH)) {
            let mut weights = [0.0; WIDTH];
            dot_rows(simd, vector, self.fixed.lanes(), clicks, &mut weights);
            for (weight, strength) in weights.iter_mut().zip(strengths) {
                let plain = intercept + slope * *weight;
                *weight = strength * plain;
                squares += *weight * plain;
            }
            if let Some(out) = &mut out {
                add_rows(simd, out, self.fixed.lanes(), clicks, &weights);
            }
        }
        squares
    }

    #[inline(always)]
    fn improve<S: Simd>(&self, simd: S, vector: &mut [Lane], clicks: Clicks, scratch: &mut Table) -> f32 {
        let unobserved = self.settings.unobserved_weight as f32;
        let others = self.fixed.rows() as f32;
        let count = clicks.1.iter().sum::<f32>();
        let ridge = (self.settings.regularization as f32 * (unobserved * others + count)).max(LEAST_RIDGE);
        let mut rows = scratch.lanes_mut().chunks_exact_mut(vector.len());
        let [diagonal, inverse, residual, direction, image] =
            std::array::from_fn(|_| rows.next().expect("five scratch rows"));
        for at in 0..vector.len() {
            let eigenvalues = load(simd, &self.eigenvalues[at]);
            let exact = eigenvalues * unobserved + ridge;
            exact.store_array(&mut diagonal[at]);
            (eigenvalues * (CLICKED_EXCESS * count / others) + exact).recip().store_array(&mut inverse[at]);
            (-exact * load(simd, &vector[at])).store_array(&mut residual[at]);
        }
        let loss = -dot(simd, vector, residual) + self.sweep(simd, vector, clicks, [-1.0, 1.0], Some(residual));
        direction.fill([0.0; WIDTH]);
        let mut previous = 1.0;
        for step in 1..=self.steps {
            for at in 0..vector.len() {
                (load(simd, &residual[at]) * load(simd, &inverse[at])).store_array(&mut image[at]);
            }
            let progress = dot(simd, residual, image);
            if progress < LEAST_PROGRESS {
                break;
            }
            for at in 0..vector.len() {
                let next = load(simd, &direction[at]).mul_add(progress / previous, load(simd, &image[at]));
                next.store_array(&mut direction[at]);
                (next * load(simd, &diagonal[at])).store_array(&mut image[at]);
            }
            // The last step needs only the curvature along its direction.
            let curvature = dot(simd, direction, image)
                + self.sweep(simd, direction, clicks, [1.0, 0.0], (step < self.steps).then_some(&mut *image));
            add_scaled(simd, vector, progress / curvature, direction);
            add_scaled(simd, residual, -progress / curvature, image);
            previous = progress;
        }
        loss
    }
}

pub struct Sides<'a> {
    data: &'a Training,
    users: Table,
    items: Table,
}

impl<'a> Sides<'a> {
    pub fn new(data: &'a Training, items: Table) -> Self {
        Self { data, users: Table::zeros(data.users, items.columns()), items }
    }
}

impl<'a> Alternation<'a> for Sides<'a> {
    fn switch_to(&mut self, data: &'a Training) {
        self.data = data;
    }

    fn alternate(&mut self, settings: &Ials) -> Result<f64> {
        let Self { data, users, items } = self;
        let half = |moving: &mut Table, fixed: &mut Table, clicks: &Sparse| {
            let axes = Axes::of(fixed)?;
            turn(fixed, axes.vectors.as_ref());
            turn(moving, axes.vectors.as_ref());
            anyhow::Ok(
                Problems { settings, fixed, eigenvalues: axes.values.lanes(), steps: settings.steps }
                    .improve_all(moving, clicks),
            )
        };
        half(users, items, data.by_user())?;
        Ok(half(items, users, data.by_item())? / data.rows.len() as f64)
    }

    fn weights(&self) -> Weights {
        weights_of(&self.users, &self.items, self.data)
    }
}

pub struct Newcomers {
    settings: Ials,
    /// The items on their own axes.
    turned: Cached<(Axes, Table)>,
}

impl Newcomers {
    pub fn new(settings: Ials) -> Self {
        Self { settings, turned: Cached::default() }
    }
}

impl FoldIn for Newcomers {
    fn fold_in(&self, items: &Table, clicks: &Sparse) -> Result<Table> {
        let (axes, fixed) = self.turned.get_or_try(|| {
            let axes = Axes::of(items)?;
            let mut turned = items.clone();
            turn(&mut turned, axes.vectors.as_ref());
            Ok((axes, turned))
        })?;
        let mut vectors = Table::zeros(clicks.rows(), items.columns());
        Problems { settings: &self.settings, fixed, eigenvalues: axes.values.lanes(), steps: FOLD_IN_STEPS }
            .improve_all(&mut vectors, clicks);
        turn(&mut vectors, axes.vectors.transpose());
        Ok(vectors)
    }
}
