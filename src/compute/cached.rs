//! A value that is worked out on first need, perhaps in parallel.

use anyhow::Result;
use std::sync::OnceLock;

/// Unlike a bare `OnceLock`, it holds no lock while the value is made. A rayon thread that waits takes up other
/// work, which may ask for the same value and would deadlock. Callers that race each make it, and one is kept.
#[derive(Clone)]
pub struct Cached<Value>(OnceLock<Value>);

impl<Value> Default for Cached<Value> {
    fn default() -> Self {
        Self(OnceLock::new())
    }
}

impl<Value> Cached<Value> {
    pub fn get(&self) -> Option<&Value> {
        self.0.get()
    }

    pub fn get_or_make(&self, make: impl FnOnce() -> Value) -> &Value {
        self.0.get().unwrap_or_else(|| self.keep(make()))
    }

    pub fn get_or_try(&self, make: impl FnOnce() -> Result<Value>) -> Result<&Value> {
        self.0.get().map_or_else(|| Ok(self.keep(make()?)), Ok)
    }

    fn keep(&self, value: Value) -> &Value {
        self.0.get_or_init(|| value)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_maker_may_ask_for_the_value_and_the_first_one_stays() {
        let cached = Cached::default();
        assert_eq!(*cached.get_or_make(|| cached.get_or_make(|| 1) + 1), 1);
        assert_eq!(*cached.get_or_make(|| unreachable!()), 1);
    }
}
