//! The bounds that an operator can set.

use std::num::{NonZeroU16, NonZeroU32, NonZeroU64};

use schemars::JsonSchema;
use serde::Deserialize;

use crate::period::Period;

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    pub workers: NonZeroU16,
    pub rounds: NonZeroU16,
    pub sessions_per_minute: NonZeroU32,
    pub model_requests_per_minute: NonZeroU32,
    pub tokens_per_day: NonZeroU64,
    pub tokens_per_session: NonZeroU64,
    /// In the currency of the models' `prices`.
    pub cost_per_day: Option<f64>,
    pub cost_per_session: Option<f64>,
    /// How long the model may reason before it must report. A wait for approval does not count.
    pub reasoning: Period,
    pub open_sessions: NonZeroU64,
    pub read_timeout: Period,
    pub change_timeout: Period,
    pub model_timeout: Period,
    /// An alert over a window keeps firing for a while after a good fix.
    pub reopen_after: Period,
    /// An alert that fires again this soon after it resolved rejoins its session.
    pub flap: Period,
    /// An alert that is neither sent again nor resolved for this long has expired.
    pub alert_expiry: Period,
    pub storm: StormLimits,
    pub auto: AutoLimits,
}

/// One cause gets sessions on so many `targets` within each `window`. A digest counts the rest.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct StormLimits {
    pub targets: NonZeroU32,
    pub window: Period,
}

impl Default for StormLimits {
    fn default() -> Self {
        Self { targets: const { NonZeroU32::new(5).unwrap() }, window: Period::minutes(10) }
    }
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct AutoLimits {
    pub runs_per_target_per_hour: NonZeroU16,
    pub targets_per_ten_minutes: NonZeroU16,
    /// An alert that is back this soon after its fix has relapsed.
    pub relapse: Period,
    /// How long a failure or a relapse is held against its target and its rule.
    pub distrust: Period,
}

impl Default for AutoLimits {
    fn default() -> Self {
        Self {
            runs_per_target_per_hour: const { NonZeroU16::new(2).unwrap() },
            targets_per_ten_minutes: const { NonZeroU16::new(3).unwrap() },
            relapse: Period::minutes(15),
            distrust: Period::minutes(24 * 60),
        }
    }
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            workers: const { NonZeroU16::new(16).unwrap() },
            rounds: const { NonZeroU16::new(16).unwrap() },
            sessions_per_minute: const { NonZeroU32::new(60).unwrap() },
            model_requests_per_minute: const { NonZeroU32::new(120).unwrap() },
            tokens_per_day: const { NonZeroU64::new(5_000_000).unwrap() },
            tokens_per_session: const { NonZeroU64::new(500_000).unwrap() },
            cost_per_day: None,
            cost_per_session: None,
            reasoning: Period::minutes(10),
            open_sessions: const { NonZeroU64::new(20_000).unwrap() },
            read_timeout: Period::seconds(30),
            change_timeout: Period::minutes(5),
            model_timeout: Period::minutes(3),
            reopen_after: Period::minutes(10),
            flap: Period::minutes(30),
            alert_expiry: Period::minutes(25 * 60),
            storm: StormLimits::default(),
            auto: AutoLimits::default(),
        }
    }
}
