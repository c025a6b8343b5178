//! The exact solution on the CPU, in the memory of one items × items matrix.

use super::Problem;
use crate::{
    compute::inverse::{invert_upper, require_time},
    models::parts::{prelude::*, shared_users::SharedUsers},
};

/// `B`, without its small weights.
pub fn solve(problem: &Problem, deadline: Deadline) -> Result<Sparse> {
    let items = problem.shared.items();
    require_time(items, deadline)?;
    let mut matrix = upper_triangle(problem, deadline)?;
    invert_upper(&mut matrix, items, deadline)?;
    Ok(largest_weights(problem, &matrix))
}

/// Of the matrix to invert.
fn upper_triangle(problem: &Problem, deadline: Deadline) -> Result<Vec<f32>> {
    let items = problem.shared.items();
    let sorted = problem.shared.by_item.transpose();
    let shared = SharedUsers { by_user: &sorted, ..problem.shared.clone() };
    let diagonal = problem.diagonal();
    let mut matrix = memory::in_huge_pages(vec![0.0; items * items]);
    matrix.par_chunks_mut(items).enumerate().with_max_len(32).try_for_each(|(item, row)| {
        shared.add_later(item, row);
        row[item] = diagonal[item];
        deadline.check()
    })?;
    Ok(matrix)
}

fn largest_weights(problem: &Problem, inverse: &[f32]) -> Sparse {
    const ROWS: usize = 32;
    let items = problem.shared.items();
    let scales = Vec::from_iter((0..items).map(|item| -problem.discounts[item] / inverse[item * items + item]));
    // The part of a row left of the diagonal is a column of the triangle, so several rows are read at a time.
    let rows_of = |first: usize, count: usize| {
        let mut rows = vec![0.0; count * items];
        for other in 0..first + count {
            let column = &inverse[other * items + first..][..count];
            column.iter().enumerate().for_each(|(at, value)| rows[at * items + other] = value * scales[other]);
        }
        for (item, row) in (first..).zip(rows.chunks_mut(items)) {
            let upper = inverse[item * items..][item..items].iter().zip(&scales[item..]);
            row[item..].iter_mut().zip(upper).for_each(|(weight, (value, scale))| *weight = value * scale);
            row[item] = 0.0;
        }
        rows
    };
    let sampled = (0..items).into_par_iter().step_by(problem.sample_step());
    let mut sample: Vec<f32> = sampled.flat_map_iter(|item| rows_of(item, 1)).map(f32::abs).collect();
    let kept = problem.kept_of(sample.len());
    let bar = if kept < sample.len() { *sample.select_nth_unstable_by(kept, |a, b| b.total_cmp(a)).1 } else { 0.0 };
    let piece = |first: usize| Sparse::from_dense(&rows_of(first, ROWS.min(items - first)), items, bar);
    Sparse::stacked(&(0..items).into_par_iter().step_by(ROWS).map(piece).collect::<Vec<_>>())
}
