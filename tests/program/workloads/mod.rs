//! What is broken, and which change by whom broke it.

mod causes;
mod cluster;
mod daemon;
mod dumps;
mod recorded;
mod remedies;
mod symptoms;
