//! Models made of other ranking models.

pub mod hybrid;
pub mod members;
pub mod stack;
#[cfg(test)]
mod tests;
