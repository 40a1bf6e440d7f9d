//! Turns requests into facts: all that happens to an object before the journal sees it.
//!
//! There are two ways in. A [`Feed`] carries objects that exist elsewhere; a [`Request`] is one write
//! through the Kubernetes API. Neither touches the store: each gives the writes to propose to it.

mod apply;
mod body;
mod built_in;
mod catalog_image;
mod change;
mod fault;
mod feed;
mod metadata;
mod request;
mod scale;
mod write;

pub use body::{Body, Encoding};
pub use change::Change;
pub use fault::Fault;
pub use feed::{Admitted, BadManifest, Feed, admit_feed};
pub use request::{FieldValidation, Part, PatchType, Request};
pub use scale::scale_of;
