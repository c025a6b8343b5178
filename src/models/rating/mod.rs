//! Models that predict ratings.

pub mod bayes;
pub mod imputed;
pub mod latent;
pub mod mean;
pub mod mf;
pub mod rating_rbm;
