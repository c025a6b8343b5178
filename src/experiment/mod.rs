//! Fitting on a split, searching and comparing, and the folders that hold the results.

pub mod comparison;
pub mod lab;
pub mod picture;
pub mod run;
pub mod tune;
