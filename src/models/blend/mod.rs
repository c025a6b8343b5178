//! Models made of other ranking models.

mod caution;
pub mod hybrid;
pub mod members;
mod new_items;
pub mod stack;
#[cfg(test)]
mod tests;
