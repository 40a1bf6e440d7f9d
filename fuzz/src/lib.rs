//! What each target does with an input. `tests/program` compiles and runs these too, so that they cannot rot.

pub mod files;
pub mod stored;
pub mod words;
pub mod writes;
