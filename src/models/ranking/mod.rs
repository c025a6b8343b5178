//! Models that rank items from clicks.

pub mod ae;
pub mod content;
pub mod ease;
pub mod ials;
pub mod item_knn;
pub mod neumf;
pub mod nmf;
pub mod popular;
pub mod rbm;
pub mod recvae;
pub mod sasrec;
pub mod spectral;
pub mod user_knn;
pub mod vae;
