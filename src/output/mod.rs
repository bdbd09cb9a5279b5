//! Makes long output short without losing what matters in it, and searches what was kept. Pure.

mod analysis;
mod digest;
mod printout;
mod severity;
mod shape;

pub use analysis::Analysis;
pub use digest::{Digest, fit, share_out, without_count};
pub use printout::Printout;
pub use shape::{command_pattern, fits_pattern, numbers_in, pod_pattern, shape};

use severity::last_alarm;
