//! The alert's own metric, as it stood when the session began.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Chart {
    /// The rule's expression without its comparison.
    pub query: String,
    pub threshold: Option<f64>,
    pub fired_at: Timestamp,
    /// The time of the first value, and the seconds from each to the next.
    pub from: Timestamp,
    pub step: u32,
    /// With `None` where there was no sample.
    pub series: Vec<Vec<Option<f64>>>,
}
