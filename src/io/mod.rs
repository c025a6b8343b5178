//! From files to tables and columns. Nothing here indexes an id.

pub mod bundle;
pub mod clock;
pub mod columns;
pub mod fetch;
pub mod layout;
pub mod limits;
pub mod lists;
pub mod names;
pub mod options;
pub mod output;
pub mod pairs;
pub mod rankings;
pub mod ratings;
pub mod reshape;
pub mod signal;
pub mod source;
pub mod table;
pub mod times;
pub mod values;
