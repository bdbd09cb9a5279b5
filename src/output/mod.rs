//! Makes long output short without losing what matters in it, and searches what was kept. Pure.

mod analysis;
mod digest;
mod severity;

pub use analysis::Analysis;
pub use digest::{Digest, fit, share_out, without_count};
pub use severity::last_alarm;
